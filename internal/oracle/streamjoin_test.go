package oracle

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

func streamJoinPorts() map[string]port {
	window := func(s *scene) kstream.JoinWindow {
		return kstream.JoinWindow{Before: s.millis("before"), After: s.millis("after")}
	}
	grace := func(s *scene) topology.Option { return topology.Grace(s.millis("grace")) }
	versioned := func(s *scene) table {
		return ktable.From(s.Builder, topic("right"), topology.Versioned(s.millis("history")))
	}
	return map[string]port{
		"stream-stream-inner": asStream(func(s *scene) {
			s.emit(kstream.Join(s.stream("left"), s.stream("right"), "join", window(s), join, grace(s)))
		}),
		"stream-stream-left": {judge: samePairs("left"), build: func(s *scene) {
			s.emit(kstream.LeftJoin(s.stream("left"), s.stream("right"), "join", window(s), leftJoin, grace(s)))
		}},
		"stream-stream-outer": {judge: samePairs("left", "right"), build: func(s *scene) {
			s.emit(kstream.OuterJoin(s.stream("left"), s.stream("right"), "join", window(s), outerJoin, grace(s)))
		}},
		"stream-table-inner": asStream(func(s *scene) { s.emit(kstream.JoinTable(s.stream("left"), s.table("right"), "join", join)) }),
		"stream-table-left":  asStream(func(s *scene) { s.emit(kstream.LeftJoinTable(s.stream("left"), s.table("right"), "join", leftJoin)) }),
		"stream-versioned-inner": asStream(func(s *scene) {
			s.emit(kstream.JoinTable(s.stream("left"), versioned(s), "join", join, grace(s)))
		}),
		"stream-versioned-left": asStream(func(s *scene) {
			s.emit(kstream.LeftJoinTable(s.stream("left"), versioned(s), "join", leftJoin, grace(s)))
		}),
	}
}

func splitLone(records []record) (pairs, lone []string) {
	for _, r := range records {
		if strings.Contains(*r.Value, "null") {
			lone = append(lone, r.String())
		} else {
			pairs = append(pairs, r.String())
		}
	}
	slices.Sort(pairs)
	return pairs, lone
}

// samePairs allows for lone results that Kafka Streams gives late or never. Weir may
// give one early only if its record, of one of these sides, is due and has not paired.
func samePairs(sides ...string) func(recording, [][]record, []bool) error {
	return func(r recording, got [][]record, _ []bool) error {
		ahead := map[string]int{} // weir's lone results, less the recorded ones
		for i, s := range r.Steps {
			pairs, lone := splitLone(got[i])
			wantPairs, wantLone := splitLone(s.Out)
			if !slices.Equal(pairs, wantPairs) {
				return fmt.Errorf("step %d, %v: got pairs %v, want %v", i, s.In, pairs, wantPairs)
			}
			for _, result := range lone {
				ahead[result]++
			}
			for _, result := range wantLone {
				if ahead[result]--; ahead[result] < 0 {
					return fmt.Errorf("step %d, %v: %s has not been given", i, s.In, result)
				}
			}
			for _, result := range lone {
				if ahead[result] > dueAndUnpaired(r, i, sides, result) {
					return fmt.Errorf("step %d, %v: %s is of no record that is due and unpaired", i, s.In, result)
				}
			}
		}
		return nil
	}
}

// dueAndUnpaired counts the records that could give a lone result at a step.
func dueAndUnpaired(r recording, at int, sides []string, result string) (count int) {
	var now int64
	for _, s := range r.Steps[:at+1] {
		now = max(now, s.In.TS)
	}
	for i, s := range r.Steps[:at] {
		in, left := s.In, s.In.Topic == "left"
		lone, reach := spell(in.Value)+"+null", r.Params["after"]
		if !left {
			lone, reach = "null+"+spell(in.Value), r.Params["before"]
		}
		if !slices.Contains(sides, in.Topic) || in.TS+reach+r.Params["grace"] >= now || (record{Key: in.Key, Value: &lone, TS: in.TS}).String() != result {
			continue
		}
		onArrival, _ := splitLone(s.Out)
		if len(onArrival) == 0 && !slices.ContainsFunc(r.Steps[i+1:at], func(later step) bool { return pairsWith(in, later) }) {
			count++
		}
	}
	return count
}

func pairsWith(stored record, later step) bool {
	pair := spell(stored.Value) + "+" + spell(later.In.Value)
	if stored.Topic == "right" {
		pair = spell(later.In.Value) + "+" + spell(stored.Value)
	}
	want := record{Key: stored.Key, Value: &pair, TS: max(stored.TS, later.In.TS)}
	return later.In.Topic != stored.Topic && slices.Contains(sorted(later.Out), want.String())
}
