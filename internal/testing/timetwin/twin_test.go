package timetwin_test

import (
	"fmt"
	"testing"

	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/streams/streamstest"
)

func TestInputInOrderGivesTheBatchResults(t *testing.T) { checkSeeds(t, 1, 200, false) }

func TestInputWithinTheGraceGivesTheBatchResults(t *testing.T) { checkSeeds(t, 1, 60, true) }

func checkSeeds(t *testing.T, first, last uint64, disorderly bool) {
	for seed := first; seed <= last; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			checkScene(t, seed, disorderly)
		})
	}
}

// checkScene runs a scene twice, with different partition counts.
func checkScene(t *testing.T, seed uint64, disorderly bool) {
	s := newScene(seed, disorderly)
	t.Logf("seed %d, input out of order by up to %d ms:\n%v", seed, s.disorder, s)
	built := operatortest.Build(t, s.builder)
	configs := []streamstest.Config{{Partitions: int32(s.between(1, 2))}, {Partitions: int32(s.between(3, 4)), Seed: seed}}
	var first *run
	for i, config := range configs {
		t.Logf("with %d partitions and Config.Seed %d", config.Partitions, config.Seed)
		r := startRun(t, s, built, config, 2*seed+uint64(i))
		r.feed()
		early := map[string][]event{}
		for _, o := range s.outputs {
			early[o.step] = o.read(r)
		}
		r.end()
		if first == nil {
			first = r
		}
		for _, o := range s.outputs {
			want := o.want
			if o.unmodelled {
				want = o.read(first)
			}
			r.compare(o, want, early[o.step])
		}
		dropped := r.Dropped()
		delete(dropped, "no row")
		if len(dropped) > 0 {
			t.Fatalf("records were dropped: %v", dropped)
		}
	}
}

// compare is also given what the output had before the records that end the input.
func (r *run) compare(o output, want, early []event) {
	r.t.Helper()
	got := o.read(r)
	missing, extra := without(want, got), without(got, want)
	if len(missing)+len(extra) > 0 {
		r.t.Fatalf("%s is wrong; of %d results\nit lacks %v\nand has  %v\ndropped: %v", o.step, len(want), missing, extra, r.Dropped())
	}
	overdue := without(o.prompt, early)
	if len(overdue) > 0 {
		r.t.Fatalf("%s waited for more input, though the latest event time had made these due: %v", o.step, overdue)
	}
}

// without takes one of all for each of some.
func without(all, some []event) (rest []event) {
	counts := map[string]int{}
	for _, e := range some {
		counts[e.String()]++
	}
	for _, e := range inTimeOrder(all) {
		counts[e.String()]--
		if counts[e.String()] < 0 {
			rest = append(rest, e)
		}
	}
	return rest
}
