//go:build integration

package faults

import (
	"errors"
	"os"
	"slices"
	"testing"
	"time"
)

func newCluster(t *testing.T) *cluster {
	c, err := startCluster()
	must(t, err)
	t.Cleanup(c.close)
	return c
}

func try(t *testing.T, c *cluster, s schedule, buildFlags ...string) outcome {
	program, err := buildInstance(t.Context(), t.TempDir(), buildFlags...)
	must(t, err)
	return runTrial(t.Context(), c, program, s, t.Output())
}

func TestKafkaNoKindOfFaultLeavesAnythingLostDoubledOrStale(t *testing.T) {
	o := try(t, newCluster(t), newSchedule(1, int(kinds)))
	must(t, o.failure)
	if len(o.injected) != int(kinds) {
		t.Errorf("%d faults were injected, want %d", len(o.injected), kinds)
	}
	backlogWindows := items * int(backlogRounds*roundInterval/windowSize)
	if o.salesReport.windows <= backlogWindows {
		t.Errorf("%d windows closed, which the backlog alone explains; event time stood still through the faults", o.salesReport.windows)
	}
}

// The cases share one cluster, since starting it takes longer than they do.
func TestSoakTheCheckerCatchesPlantedBugs(t *testing.T) {
	c := newCluster(t)
	wantCaught := func(t *testing.T, o outcome) {
		if !errors.Is(o.failure, errWrongOutput) || !o.report.Irreparable || o.report.Doubled() == 0 {
			t.Fatalf("want a record applied twice; got %v", o.failure)
		}
		t.Log(o.report)
		must(t, os.RemoveAll(o.kept))
	}

	// A planted bug gets many chances, and its schedule ends at the first that it takes.
	const chances = 20

	t.Run("Pebble is written before the commit", func(t *testing.T) {
		abandonCommit := fault{kind: kill, at: commitSent, delay: 300 * time.Millisecond}
		wantCaught(t, try(t, c, schedule{instances: 1, faults: slices.Repeat([]fault{abandonCommit}, chances)}, overlay(t, diskAheadOfCommit)))
	})
	t.Run("fencing is off", func(t *testing.T) {
		zombie := fault{kind: dropHeartbeats, duration: 2 * time.Second}
		wantCaught(t, try(t, c, schedule{instances: 2, faults: slices.Repeat([]fault{zombie}, chances)}, overlay(t, fencingOff)))
	})
}
