//go:build integration && unix

package main

import (
	"io"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/weirstreams/weir/internal/testing/dbtest"
	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

// A stage is one command of a pipeline, in one process after another.
type stage struct {
	*pipeline
	name            string
	args            []string
	stateDir        string
	current, zombie *process
	woken           []*process
	faults          int
}

func (p *pipeline) stage(name string, args ...string) *stage {
	s := &stage{pipeline: p, name: name, args: on(p.kafka, append(args, "--app-id", p.kafka.Prefix+name, "--http", "127.0.0.1:0")...)}
	s.stateDir = p.t.TempDir()
	s.start()
	p.t.Cleanup(func() {
		if p.t.Failed() {
			p.t.Logf("the last %s said:\n%s", name, s.current.output())
		}
	})
	return s
}

func (s *stage) start() {
	if args := slices.Clip(s.args); s.name == "join" {
		s.current = weir(s.t, append(args, "--state-dir", s.stateDir)...)
	} else {
		s.current = weir(s.t, args...)
	}
}

func (s *stage) wantAlive() {
	s.t.Helper()
	if s.current.ended() || strings.Contains(s.current.output(), dbtest.Password) {
		s.t.Fatalf("%s has ended, or logged the password", s.name)
	}
}

var (
	servedAt = regexp.MustCompile(`url=(http://\S+)`)
	someWork = regexp.MustCompile(`(?m)^(weir_connector_rows_total\{.*|weir_records_written_total\{.*role="output".*)\} [1-9]`)
)

func (s *stage) metrics() string {
	url := servedAt.FindStringSubmatch(s.current.output())
	if url == nil {
		return ""
	}
	response, err := http.Get(url[1] + "metrics")
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body) // the next look will do
	return string(text)
}

func (s *stage) ready() bool {
	return strings.Contains(s.metrics(), `weir_ready{app_id="`+s.kafka.Prefix+s.name+`"} 1`)
}

func (s *stage) signal(p *process, signal syscall.Signal) {
	if err := p.cmd.Process.Signal(signal); err != nil {
		s.t.Fatalf("%s: %v", s.name, err)
	}
}

// strike gives a stage its next fault, if it has been seen at work since its last. A frozen
// process is woken once its successor works, and runs beside that until the next strike.
func (s *stage) strike(random *rand.Rand, faults map[string]int) {
	s.wantAlive()
	if !someWork.MatchString(s.metrics()) {
		return
	}
	if s.zombie != nil {
		s.signal(s.zombie, syscall.SIGCONT)
		s.woken, s.zombie = append(s.woken, s.zombie), nil
		return
	}
	if s.faults == s.rounds || random.IntN(8) > 0 {
		return
	}
	s.bury()
	s.faults++
	if s.faults%3 == 2 {
		faults["SIGSTOP"]++
		s.signal(s.current, syscall.SIGSTOP)
		s.zombie, s.stateDir = s.current, s.t.TempDir()
	} else {
		faults["kill -9"]++
		s.current.kill()
	}
	s.start()
}

// bury ends the woken. A sink's has joined the group again, and the others must end by themselves.
func (s *stage) bury() {
	for _, p := range s.woken {
		if s.args[0] == "sink" {
			p.stop()
		} else {
			p.wantExit(1, "has taken")
		}
	}
	s.woken = nil
}

// torment returns the faults that it has dealt, by kind, once every stage has had its share.
func (p *pipeline) torment(stages []*stage, look func()) map[string]int {
	random, faults := rand.New(rand.NewPCG(1, 1)), map[string]int{}
	restarts := []struct {
		kind string
		do   func()
	}{
		{"PostgreSQL crash", func() { p.postgres.Restart(p.postgres.Crash) }},
		{"ClickHouse crash", p.clickhouse.Restart},
		{"PostgreSQL restart", func() { p.postgres.Restart(p.postgres.Shutdown) }},
	}
	// The servers fail in step with the slowest stage, and so while all are still being struck.
	for round := range p.rounds {
		kafkatest.Eventually(p.t, "every stage has had its next fault", func() bool {
			look()
			for _, s := range stages {
				if s.faults <= round || s.zombie != nil {
					s.strike(random, faults)
				}
			}
			return !slices.ContainsFunc(stages, func(s *stage) bool { return s.faults <= round || s.zombie != nil })
		})
		kafkatest.Eventually(p.t, "every stage works again", func() bool {
			look()
			return !slices.ContainsFunc(stages, func(s *stage) bool { s.wantAlive(); return !someWork.MatchString(s.metrics()) })
		})
		time.Sleep(time.Duration(random.IntN(500)) * time.Millisecond) // a random moment, and not a wait
		restart := restarts[round%len(restarts)]
		restart.do()
		faults[restart.kind]++
	}
	for _, s := range stages {
		s.bury()
	}
	return faults
}
