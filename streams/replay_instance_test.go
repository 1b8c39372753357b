package streams_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
)

// An instance of a replay is a process of its own, so that it can be killed and its peak
// memory is its own. That is the test again, with its settings in its environment.
const (
	replayVariable = "WEIR_TEST_REPLAY"
	replayMemory   = 128 << 20
)

type replaySettings struct {
	Job, Prefix, AppID, InstanceID, StateDir string
	Brokers                                  []string

	// Pace is the least time for a record of "in". It leaves work for the kills to interrupt.
	Pace time.Duration
}

type replayInstance struct {
	*exec.Cmd
	stop func() error // asks for a clean stop, and does not wait
	done chan struct{}
}

func (f *fixture) startReplayInstance(s replaySettings) *replayInstance {
	s.Prefix, s.AppID, s.Brokers = f.Prefix, f.config.AppID, f.Brokers
	settings, err := json.Marshal(s)
	f.check(err)
	test, _, _ := strings.Cut(f.t.Name(), "/")
	child := exec.CommandContext(f.t.Context(), os.Args[0], "-test.run=^"+test+"$")
	child.Env, child.Stdout, child.Stderr = append(os.Environ(), replayVariable+"="+string(settings)), f.log, f.log
	stdin, err := child.StdinPipe()
	f.check(err)
	f.check(child.Start())
	in := &replayInstance{child, stdin.Close, make(chan struct{})}
	go func() {
		defer close(in.done)
		_ = child.Wait() // ProcessState has the outcome
	}()
	f.t.Cleanup(func() { <-in.done })
	return in
}

func (in *replayInstance) ended() bool {
	select {
	case <-in.done:
		return true
	default:
		return false
	}
}

// actsAsReplayInstance reports whether this process is an instance, and if so runs the
// app until its standard input is closed.
func actsAsReplayInstance(t *testing.T) bool {
	text := os.Getenv(replayVariable)
	if text == "" {
		return false
	}
	f := &fixture{t: t}
	var s replaySettings
	f.check(json.Unmarshal([]byte(text), &s))
	f.Cluster = &kafkatest.Cluster{Prefix: s.Prefix}
	f.config = streams.Config{
		AppID: s.AppID, Brokers: s.Brokers, StateDir: s.StateDir, InstanceID: s.InstanceID, Memory: replayMemory, StartTimeout: time.Minute,
	}
	app := f.start(func(b *topology.Builder) {
		replayJobs[s.Job].define(f, b, kstream.Peek(kstream.From(b, f.topic("in")), pacer(s.Pace)))
	})
	go func() {
		_, _ = os.Stdin.Read(make([]byte, 1))
		app.cancel()
	}()
	<-app.done
	f.check(app.err)
	return true
}

// pacer sleeps in steps that are long enough to be accurate, and for one task at a time.
func pacer(pace time.Duration) func(_, _ string) {
	if pace == 0 {
		return func(_, _ string) {}
	}
	const step = 5 * time.Millisecond
	var records atomic.Int64
	var turn sync.Mutex
	return func(_, _ string) {
		if records.Add(1)%int64(max(1, step/pace)) == 0 {
			turn.Lock()
			defer turn.Unlock()
			time.Sleep(step)
		}
	}
}
