//go:build integration && linux

package streams_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

const soakRecords = 1_000_000

func TestSoakReplayAfterARekeyIsExact(t *testing.T) {
	forEachReplayJob(t, func(t *testing.T, job string) {
		r := newReplay(t, job, soakRecords, false)
		r.runAlone()
		r.checkPeakMemory()
		r.finish()
	})
}

func TestSoakReplayAfterARekeyIsExactThroughKill9(t *testing.T) {
	forEachReplayJob(t, func(t *testing.T, job string) {
		r := newReplay(t, job, soakRecords, false)
		r.runWithKills()
		r.checkPeakMemory()
		r.finish()
	})
}

func TestSoakReplayOfOneFullPartitionIsExactWithinTheMemory(t *testing.T) {
	forEachReplayJob(t, func(t *testing.T, job string) {
		r := newReplay(t, job, soakRecords, true)
		r.runAlone()
		r.checkPeakMemory()
		r.finish()
	})
}

// checkPeakMemory holds each running instance to the limit that the manual gives a container.
func (r *replayRun) checkPeakMemory() {
	for id, in := range r.instances {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", in.Process.Pid))
		r.check(err)
		_, line, _ := strings.Cut(string(status), "VmHWM:")
		var kibibytes int
		_, err = fmt.Sscan(line, &kibibytes)
		r.check(err)
		r.t.Logf("instance %s peaked at %d MiB", id, kibibytes>>10)
		if kibibytes<<10 > replayMemory*3/2 {
			r.t.Errorf("that is over the margin of a Config.Memory of %d MiB", replayMemory>>20)
		}
	}
}
