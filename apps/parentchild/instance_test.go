package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weirstreams/weir/bench/workload"
	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

// asProgram, in the environment, makes the test binary run main and no tests.
const asProgram = "PARENTCHILD_TEST_AS_PROGRAM"

// timeout only turns a hang into a message. It leaves room for a million
// children under the race detector on a busy machine.
const timeout = 15 * time.Minute

// A syncBuffer may be read while it is being written.
type syncBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *syncBuffer) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *syncBuffer) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

// An instance is the job, running in this process or in another.
type instance struct {
	log   syncBuffer
	alive context.Context
	err   error // what it ended with, once alive is done
}

// watch runs wait, which returns when the instance has ended. When the test is
// over it calls end, and shows the log if the test has failed.
func (in *instance) watch(t *testing.T, wait func() error, end func()) {
	alive, ended := context.WithCancelCause(context.Background())
	in.alive = alive
	go func() {
		in.err = wait()
		ended(errors.Join(errors.New("the instance has stopped"), in.err))
	}()
	t.Cleanup(func() {
		end()
		<-alive.Done()
		if t.Failed() {
			t.Logf("an instance ended with %v, and its log is:\n%s", in.err, &in.log)
		}
	})
}

func (in *instance) ended() bool { return in.alive.Err() != nil }

func (in *instance) wait(t *testing.T) error {
	t.Helper()
	kafkatest.Eventually(t, "the instance has stopped", in.ended)
	return in.err
}

// awaitFamilies returns once the output is the batch result of what is loaded.
func (in *instance) awaitFamilies(t *testing.T, job *workload.Job) {
	t.Helper()
	ctx, cancel := context.WithTimeout(in.alive, timeout)
	defer cancel()
	if _, err := job.Await(ctx, nil); err != nil {
		t.Fatal(err)
	}
}

// A process is an instance that signals can reach. Its log is its standard error.
type process struct {
	instance
	cmd    *exec.Cmd
	stdout syncBuffer
}

func startProcess(t *testing.T, args ...string) *process {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	p := &process{cmd: exec.Command(self, args...)}
	// The tests' cluster must not turn a demo into a real run. The race detector
	// would otherwise sleep for a second at each exit.
	p.cmd.Env = append(os.Environ(), "WEIR_BROKERS=", "WEIR_REGISTRY=", asProgram+"=1", fmt.Sprintf("GORACE=%s atexit_sleep_ms=0", os.Getenv("GORACE")))
	p.cmd.Stdout, p.cmd.Stderr = &p.stdout, &p.log
	if err := p.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	p.watch(t, p.cmd.Wait, func() { _ = p.cmd.Process.Kill() })
	// A process that is killed has no exit code to tell of a race.
	t.Cleanup(func() {
		if strings.Contains(p.log.String(), "DATA RACE") {
			t.Error("the process had a data race")
		}
	})
	return p
}

func (p *process) signal(t *testing.T, signal os.Signal) {
	t.Helper()
	if err := p.cmd.Process.Signal(signal); err != nil {
		t.Fatalf("cannot send the signal %q: %v", signal, err)
	}
}

// exitCode waits for the process to end. It is -1 if a signal ended it.
func (p *process) exitCode(t *testing.T) int {
	t.Helper()
	_ = p.wait(t)
	return p.cmd.ProcessState.ExitCode()
}

func flagsFor(c *kafkatest.Cluster, style, stateDir string) []string {
	return []string{
		"--brokers", strings.Join(c.Brokers, ","), "--registry", c.RegistryURL,
		"--prefix", c.Prefix, "--style", style, "--state-dir", stateDir,
	}
}
