package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

const (
	stopTimeout = time.Minute
	logLines    = 15
)

// process is a running contender.
type process struct {
	cmd     *exec.Cmd
	logPath string
	started time.Time
	exited  chan struct{}
}

// usage is what a process has consumed. A zero field is one that this system does not give.
type usage struct {
	cpu        time.Duration
	peakMemory int64
}

func startProcess(argv []string, dir string) (*process, error) {
	log, err := os.Create(filepath.Join(dir, "log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	p := &process{cmd: exec.Command(argv[0], argv[1:]...), logPath: log.Name(), exited: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = log, log
	p.started = time.Now()
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = p.cmd.Wait() // the outcome is in ProcessState
		close(p.exited)
	}()
	return p, nil
}

// stop asks the process to end, kills it if it does not, and reports whether it exited 0.
func (p *process) stop() bool {
	_ = p.cmd.Process.Signal(syscall.SIGTERM)
	select {
	case <-p.exited:
	case <-time.After(stopTimeout):
		p.kill()
	}
	return p.cmd.ProcessState.Success()
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // it may have ended already
	<-p.exited
}

// failure describes a process that has exited.
func (p *process) failure(what string) error {
	log, err := os.ReadFile(p.logPath)
	if err != nil || len(log) == 0 {
		return fmt.Errorf("%s (%v)", what, p.cmd.ProcessState)
	}
	lines := strings.Split(strings.TrimSpace(string(log)), "\n")
	return fmt.Errorf("%s (%v); its output ends:\n    %s", what, p.cmd.ProcessState,
		strings.Join(lines[max(0, len(lines)-logLines):], "\n    "))
}

// usageAtExit stands in on systems that have no usageSoFar. It includes the
// moments of the check and of the shutdown.
func (p *process) usageAtExit() usage {
	state := p.cmd.ProcessState
	return usage{cpu: state.UserTime() + state.SystemTime(), peakMemory: peakMemoryAtExit(state)}
}
