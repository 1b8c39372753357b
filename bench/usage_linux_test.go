package main

import (
	"os"
	"testing"
	"time"
)

func TestUsageIsReadPastAnAwkwardCommandName(t *testing.T) {
	got := parseUsage("7 (a) b) S 1 7 7 0 -1 0 11 12 13 14 150 50 3 4 20 0", "VmPeak:\t 9000 kB\nVmHWM:\t  2048 kB\nVmRSS:\t 100 kB\n")
	if want := (usage{cpu: 2 * time.Second, peakMemory: 2 << 20}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestLiveProcessHasAPeakMemory(t *testing.T) {
	if got := usageSoFar(os.Getpid()); got.peakMemory < 1<<20 {
		t.Errorf("got %+v", got)
	}
}
