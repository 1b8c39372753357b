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

// A cpuTimer measures the CPU of a live process over a stretch of time.
type cpuTimer struct {
	pid    int
	began  time.Time
	before usage
}

func startCPUTimer(pid int) cpuTimer { return cpuTimer{pid, time.Now(), usageSoFar(pid)} }

// note adds the share of a core since the start, if this system gives it.
func (s cpuTimer) note(to figures, as metric) {
	if now := usageSoFar(s.pid); now != (usage{}) && s.before != (usage{}) {
		to[as] = (now.cpu - s.before.cpu).Seconds() / time.Since(s.began).Seconds()
	}
}
