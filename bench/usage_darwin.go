package main

import (
	"os"
	"syscall"
)

func peakMemoryAtExit(state *os.ProcessState) int64 {
	return state.SysUsage().(*syscall.Rusage).Maxrss // in bytes on macOS
}
