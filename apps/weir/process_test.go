package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/weirstreams/weir/internal/testing/checkout"
	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

// program is the command as users get it, which the tests of this package drive.
var program string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "weir-test-")
	if err == nil {
		program = filepath.Join(dir, "weir")
		err = checkout.Build(context.Background(), "apps/weir", program)
	}
	code := 1
	if err != nil {
		fmt.Fprintln(os.Stderr, "cannot build the command:", err)
	} else {
		code = m.Run()
	}
	_ = os.RemoveAll(dir)
	os.Exit(code)
}

// A transcript may be read while it is being written.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *transcript) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *transcript) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

type process struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr transcript
	done           chan struct{}
}

// weir starts the command, with none of the caller's WEIR_ variables. It is killed when the test ends.
func weir(t *testing.T, args ...string) *process {
	t.Helper()
	return weirReading(t, nil, args...)
}

func weirReading(t *testing.T, stdin io.Reader, args ...string) *process {
	t.Helper()
	cmd := exec.Command(program, args...)
	cmd.Stdin = stdin
	return startProcess(t, cmd)
}

func startProcess(t *testing.T, cmd *exec.Cmd) *process {
	t.Helper()
	p := &process{t: t, cmd: cmd, done: make(chan struct{})}
	p.cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "WEIR_") })
	p.cmd.Stdout, p.cmd.Stderr = &p.stdout, &p.stderr
	if err := p.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(p.done)
		_ = p.cmd.Wait() // the exit code tells
	}()
	t.Cleanup(p.kill)
	return p
}

// on adds the flags that name a cluster to a command line.
func on(c *kafkatest.Cluster, args ...string) []string {
	return append(slices.Clip(args), "--brokers", strings.Join(c.Brokers, ","), "--registry", c.RegistryURL)
}

func (p *process) ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // it may have ended
	<-p.done
}

func (p *process) output() string { return p.stdout.String() + p.stderr.String() }

func (p *process) exitCode() int {
	p.t.Helper()
	kafkatest.Eventually(p.t, fmt.Sprint(p.cmd.Args[1:], " has ended"), p.ended)
	return p.cmd.ProcessState.ExitCode()
}

// wantExit waits for an exit code, with some words on either output.
func (p *process) wantExit(code int, words ...string) *process {
	p.t.Helper()
	if got := p.exitCode(); got != code {
		p.t.Fatalf("%v exits with %d, want %d:\n%s", p.cmd.Args[1:], got, code, p.output())
	}
	for _, want := range words {
		if !strings.Contains(p.output(), want) {
			p.t.Errorf("the output of %v lacks %q:\n%s", p.cmd.Args[1:], want, p.output())
		}
	}
	return p
}

// until is Eventually, but gives up as soon as the process has ended.
func (p *process) until(what string, cond func() bool) {
	p.t.Helper()
	kafkatest.Eventually(p.t, what, func() bool {
		ended := p.ended()
		holds := cond()
		if ended && !holds {
			p.t.Fatalf("%v ended while the test waited until %s:\n%s", p.cmd.Args[1:], what, p.output())
		}
		return holds
	})
}

// stop interrupts the process, and wants a clean end.
func (p *process) stop() {
	p.t.Helper()
	if err := p.cmd.Process.Signal(os.Interrupt); err != nil {
		p.t.Fatalf("%v: %v:\n%s", p.cmd.Args[1:], err, p.output())
	}
	p.wantExit(0)
}
