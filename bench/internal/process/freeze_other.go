//go:build !unix

package process

import "errors"

var errNoSignal = errors.New("this system has no SIGSTOP; run the faults on Linux or macOS")

// Freeze fails, as it needs SIGSTOP.
func (*Process) Freeze() error { return errNoSignal }

// Thaw fails, as it needs SIGCONT.
func (*Process) Thaw() error { return errNoSignal }
