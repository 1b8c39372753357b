package simulation

import (
	"flag"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/weirstreams/weir/internal/testing/leakcheck"
)

var (
	seed  = flag.Uint64("seed", 0, "replay this schedule alone, and print its trace")
	seeds = flag.Uint64("seeds", defaultSeeds, "the number of schedules to try")
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(800) // a schedule keeps little and allocates much
	leakcheck.Main(m)
}

// scenarioOf gives the seeds the jobs in turn.
func scenarioOf(seed uint64) scenario {
	return scenario{seed: seed, job: []func() job{newFamilies, newLedger, newFamilies, newLedger, newViews, newPrices}[seed%6]}
}

func TestSchedulesLoseNothingAndDoubleNothing(t *testing.T) {
	if *seed != 0 {
		s := scenarioOf(*seed)
		s.traced = true
		result := s.run()
		t.Log("\n" + result.trace)
		if result.err != nil {
			t.Fatal(result.err)
		}
		return
	}

	var (
		next    atomic.Uint64
		workers sync.WaitGroup
		mu      sync.Mutex
		seen    = map[string]int{}
	)
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for seed := next.Add(1); seed <= *seeds && !t.Failed(); seed = next.Add(1) {
				result := scenarioOf(seed).run()
				if result.err != nil {
					t.Errorf("seed %d: %v\nFor its trace: go test ./internal/testing/simulation -run Schedules -v -seed %[1]d", seed, result.err)
				}
				mu.Lock()
				for event, n := range result.seen {
					seen[event] += n
				}
				mu.Unlock()
			}
		})
	}
	workers.Wait()
	if !t.Failed() && *seeds >= defaultSeeds {
		wantReached(t, seen)
	}
}

// wantReached keeps the schedules from going soft unnoticed.
func wantReached(t *testing.T, seen map[string]int) {
	events := []string{
		"wiped disk", "clean stop", "assignment inherited", "transaction timed out", "compaction", "task revoked", "standby promoted",
		"store resumed from behind", "keys left dirty", "processing during a commit", "commit raced a rebalance",
		"zombie refused", "zombie committed what the group had accepted", "position purged under a zombie",
		"generation missed", "departed instance fenced", "rebalance during a commit", "lagging input awaited", "table awaited", "another task's check awaited", "wall-clock timer awaited",
	}
	for _, step := range []string{stepSeal, stepProduce, stepOffsets, stepEnd, stepStore, stepRenew, stepPurge} {
		events = append(events, "crash before "+step, "freeze before "+step)
	}
	for _, step := range []string{stepProduce, stepOffsets, stepEnd} {
		events = append(events, "lost reply to "+step, "late request for "+step)
	}
	for _, event := range events {
		t.Logf("%6d %s", seen[event], event)
		if seen[event] == 0 {
			t.Errorf("no schedule came to: %s", event)
		}
	}
}

func TestASeedGivesTheSameTraceEveryTime(t *testing.T) {
	traces := map[string]bool{}
	for seed := range uint64(20) {
		s := scenarioOf(seed)
		untraced := s.run()
		s.traced = true
		first, second := s.run(), s.run()
		if first.trace != second.trace || fmt.Sprint(first.seen) != fmt.Sprint(untraced.seen) {
			t.Fatalf("seed %d went two ways:\n%s\nand\n%s", seed, first.trace, second.trace)
		}
		if traces[first.trace] {
			t.Fatalf("seed %d went the way of another", seed)
		}
		traces[first.trace] = true
	}
}

func TestTheChecksSeeWhatTheLastRecordsHide(t *testing.T) {
	for says, c := range map[string]struct {
		job    job
		topics map[string]string
	}{
		"not one more": {&ledger{}, map[string]string{"payments": "1=A1 2=A10", "copies": "1=A1 2=A10", "totals": "A=1:1 A=1:1 A=2:11"}},
		"3 copies":     {&ledger{}, map[string]string{"payments": "1=A1 2=A10", "copies": "1=A1 1=A1 2=A10", "totals": "A=1:1 A=2:11"}},
		"went back":    {&families{}, map[string]string{"parents": "P=P001 P=P002", "families": "P=P002 P=P001 P=P002"}},
	} {
		err := c.job.check(func(topic string) (records []record) {
			for text := range strings.FieldsSeq(c.topics[topic]) {
				key, value, _ := strings.Cut(text, "=")
				records = append(records, record{topic: topic, key: key, value: value})
			}
			return records
		})
		if err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want an error that says %q", err, says)
		}
	}
}
