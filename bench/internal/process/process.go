package process

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

const (
	stopTimeout = time.Minute
	logLines    = 15
)

// A Process is a child process whose output goes to a file.
type Process struct {
	Started time.Time

	cmd      *exec.Cmd
	logPath  string
	logStart int64
	exited   chan struct{}
}

// Start runs argv, and appends what it prints to the file at logPath.
func Start(argv []string, logPath string) (*Process, error) {
	log, err := os.OpenFile(logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	earlier, err := log.Stat()
	if err != nil {
		return nil, err
	}
	p := &Process{cmd: exec.Command(argv[0], argv[1:]...), logPath: logPath, logStart: earlier.Size(), exited: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr, p.cmd.SysProcAttr = log, log, endWithParent()
	p.Started = time.Now()
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = p.cmd.Wait() // the outcome is in ProcessState
		close(p.exited)
	}()
	return p, nil
}

// Pid returns the process id.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Exited returns a channel that is closed when the process has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// State describes a process that has exited.
func (p *Process) State() *os.ProcessState { return p.cmd.ProcessState }

// Terminate asks the process to end, and does not wait.
func (p *Process) Terminate() {
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // it may have ended already
}

// Wait kills the process if it does not end within a minute, and reports whether it exited 0.
func (p *Process) Wait() bool {
	select {
	case <-p.exited:
	case <-time.After(stopTimeout):
		p.Kill()
	}
	return p.State().Success()
}

// Stop is Terminate and Wait.
func (p *Process) Stop() bool {
	p.Terminate()
	return p.Wait()
}

// Kill sends SIGKILL, and returns once the process is gone.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // it may have ended already
	<-p.exited
}

// Output returns what the process has printed so far, or nothing if its file is gone.
func (p *Process) Output() string {
	log, _ := os.ReadFile(p.logPath)
	return string(log[min(p.logStart, int64(len(log))):])
}

// Failure describes a process that has exited.
func (p *Process) Failure(what string) error {
	output := strings.TrimSpace(p.Output())
	if output == "" {
		return fmt.Errorf("%s (%v)", what, p.State())
	}
	lines := strings.Split(output, "\n")
	return fmt.Errorf("%s (%v); its output ends:\n    %s", what, p.State(),
		strings.Join(lines[max(0, len(lines)-logLines):], "\n    "))
}
