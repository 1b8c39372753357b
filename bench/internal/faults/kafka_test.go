//go:build integration

package faults

import (
	"errors"
	"os"
	"slices"
	"testing"
	"time"
)

// The cases share one cluster, since starting it takes longer than most of them.
func TestKafkaFaults(t *testing.T) {
	c, err := startCluster()
	must(t, err)
	t.Cleanup(c.close)
	try := func(t *testing.T, s schedule, buildFlags ...string) outcome {
		program, err := buildInstance(t.Context(), t.TempDir(), buildFlags...)
		must(t, err)
		return runTrial(t.Context(), c, program, s, t.Output())
	}
	wantCaught := func(t *testing.T, o outcome) {
		if !errors.Is(o.failure, errWrongOutput) || !o.report.Irreparable || o.report.Doubled() == 0 {
			t.Fatalf("want a record applied twice; got %v", o.failure)
		}
		t.Log(o.report)
		must(t, os.RemoveAll(o.kept))
	}

	// A planted bug gets many chances, and its schedule ends at the first that it takes.
	const chances = 20

	t.Run("the checker catches Pebble written before the commit", func(t *testing.T) {
		abandonCommit := fault{kind: kill, at: commitSent, delay: 300 * time.Millisecond}
		wantCaught(t, try(t, schedule{instances: 1, faults: slices.Repeat([]fault{abandonCommit}, chances)}, overlay(t, diskAheadOfCommit)))
	})
	t.Run("the checker catches fencing that is off", func(t *testing.T) {
		zombie := fault{kind: deafen, lasting: 2 * time.Second}
		wantCaught(t, try(t, schedule{instances: 2, faults: slices.Repeat([]fault{zombie}, chances)}, overlay(t, fencingOff)))
	})
	t.Run("no kind of fault leaves anything lost, doubled or stale", func(t *testing.T) {
		o := try(t, newSchedule(1, int(kinds)))
		must(t, o.failure)
		if len(o.struck) != int(kinds) {
			t.Errorf("%d faults struck, want %d", len(o.struck), kinds)
		}
	})
}
