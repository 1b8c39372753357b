package main

import (
	"os"
	"syscall"
)

func usageSoFar(int) usage { return usage{} }

func peakMemoryAtExit(state *os.ProcessState) int64 {
	return state.SysUsage().(*syscall.Rusage).Maxrss // in bytes on macOS
}
