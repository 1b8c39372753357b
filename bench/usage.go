package main

import (
	"os"
	"time"
)

// usage is what a process has consumed. A zero field is one that this system does not give.
type usage struct {
	cpu        time.Duration
	peakMemory int64
}

// usageAtExit stands in on systems that have no usageSoFar. It includes the
// moments of the check and of the shutdown.
func usageAtExit(state *os.ProcessState) usage {
	return usage{cpu: state.UserTime() + state.SystemTime(), peakMemory: peakMemoryAtExit(state)}
}
