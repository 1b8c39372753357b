package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

// clockTick is the unit of /proc/PID/stat, on every architecture that Go supports.
const clockTick = 10 * time.Millisecond

func usageSoFar(pid int) usage {
	stat, statErr := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	status, statusErr := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if statErr != nil || statusErr != nil {
		return usage{}
	}
	return parseUsage(string(stat), string(status))
}

func parseUsage(stat, status string) usage {
	// The command's name, in parentheses, may hold anything. The 12th and 13th
	// fields after it are user and system time.
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	if len(fields) < 13 {
		return usage{}
	}
	user, userErr := strconv.Atoi(fields[11])
	system, systemErr := strconv.Atoi(fields[12])
	_, peak, _ := strings.Cut(status, "VmHWM:")
	var kib int64
	if _, err := fmt.Sscan(peak, &kib); err != nil || userErr != nil || systemErr != nil {
		return usage{}
	}
	return usage{cpu: time.Duration(user+system) * clockTick, peakMemory: kib << 10}
}

// Linux starts a child's ru_maxrss at its parent's, which here may hold a broker.
func peakMemoryAtExit(*os.ProcessState) int64 { return 0 }
