package process

import "syscall"

// endWithParent covers a parent that gets no chance to clean up, such as a test
// that has timed out.
func endWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
