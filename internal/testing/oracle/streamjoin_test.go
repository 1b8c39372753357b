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
		"stream-stream-inner": {judge: samePairs(), build: func(s *scene) {
			s.emit(kstream.Join(s.stream("left"), s.stream("right"), "join", window(s), join, grace(s)))
		}},
		"stream-stream-left": {judge: samePairs("left"), build: func(s *scene) {
			s.emit(kstream.LeftJoin(s.stream("left"), s.stream("right"), "join", window(s), leftJoin, grace(s)))
		}},
		"stream-stream-outer": {judge: samePairs("left", "right"), build: func(s *scene) {
			s.emit(kstream.OuterJoin(s.stream("left"), s.stream("right"), "join", window(s), outerJoin, grace(s)))
		}},
		"stream-table-inner": asStream(func(s *scene) {
			s.emit(kstream.JoinTable(s.stream("left"), s.table("right"), "join", join, kstream.LatestRows()))
		}),
		"stream-table-left": asStream(func(s *scene) {
			s.emit(kstream.LeftJoinTable(s.stream("left"), s.table("right"), "join", leftJoin, kstream.LatestRows()))
		}),
		"stream-versioned-inner": {judge: withinHistory, inert: inertInStream, build: func(s *scene) {
			s.emit(kstream.JoinTable(s.stream("left"), versioned(s), "join", join, grace(s)))
		}},
		"stream-versioned-left": {judge: withinHistory, build: func(s *scene) {
			s.emit(kstream.LeftJoinTable(s.stream("left"), versioned(s), "join", leftJoin, grace(s)))
		}, inert: func(r record) bool { return inertInStream(r) && (r.Topic == "right" || r.Value == nil) }},
	}
}

func inertInStream(r record) bool { return r.Key == nil || r.Topic == "left" && r.Value == nil }

// withinHistory leaves out the records that are older than the table's history. Kafka Streams
// has forgotten their versions, and weir keeps them for a stream that is behind.
func withinHistory(r recording, got [][]record, committed []bool) error {
	var tableTime int64
	r.Steps = slices.Clone(r.Steps)
	for i, s := range r.Steps {
		if s.In.Topic == "right" && s.In.Key != nil {
			tableTime = max(tableTime, s.In.TS)
		}
		forgotten := func(out record) bool { return out.TS < tableTime-r.Params["history"] }
		r.Steps[i].Out, got[i] = slices.DeleteFunc(slices.Clone(s.Out), forgotten), slices.DeleteFunc(got[i], forgotten)
	}
	return sameRecords(r, got, committed)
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
		missed, disputed := departures(r)
		for i, s := range r.Steps {
			pairs, lone := splitLone(got[i])
			wantPairs, wantLone := splitLone(slices.Concat(s.Out, missed[i]))
			lone = slices.DeleteFunc(lone, func(result string) bool { return disputed[result] })
			wantLone = slices.DeleteFunc(wantLone, func(result string) bool { return disputed[result] })
			if !slices.Equal(pairs, wantPairs) {
				return fmt.Errorf("step %d, %v: got pairs %v, want %v", i, s.In, pairs, wantPairs)
			}
			for _, result := range lone {
				ahead[result]++
			}
			for _, result := range wantLone {
				ahead[result]--
				if ahead[result] < 0 {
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

// departures finds where Kafka Streams departs from the batch join: the pairs that it
// misses at each step, and the lone results that it gives without waiting for a partner.
func departures(r recording) (missed [][]record, disputed map[string]bool) {
	before, after, grace := r.Params["before"], r.Params["after"], r.Params["grace"]
	missed, disputed = make([][]record, len(r.Steps)), map[string]bool{}
	var now int64
	var stored []record
	newest, reach := map[string]int64{}, map[string]int64{"left": after, "right": before}
	for i, s := range r.Steps {
		in := s.In
		now = max(now, in.TS)
		if in.Key == nil || in.Value == nil {
			continue
		}
		if end := in.TS + reach[in.Topic]; end < now && now <= end+grace {
			disputed[loneResult(in)] = true
		}
		for _, old := range stored {
			partners := old.Topic != in.Topic && *old.Key == *in.Key && old.TS <= in.TS+reach[in.Topic] && in.TS <= old.TS+reach[old.Topic]
			if partners && old.TS == newest[old.Topic]-(before+after+grace) {
				missed[i] = append(missed[i], pairResult(old, in))
				disputed[loneResult(old)], disputed[loneResult(in)] = true, true
			}
		}
		stored, newest[in.Topic] = append(stored, in), max(newest[in.Topic], in.TS)
	}
	return missed, disputed
}

func loneResult(in record) string {
	lone := spell(in.Value) + "+null"
	if in.Topic == "right" {
		lone = "null+" + spell(in.Value)
	}
	return record{Key: in.Key, Value: &lone, TS: in.TS}.String()
}

func pairResult(stored, later record) record {
	pair := spell(stored.Value) + "+" + spell(later.Value)
	if stored.Topic == "right" {
		pair = spell(later.Value) + "+" + spell(stored.Value)
	}
	return record{Key: stored.Key, Value: &pair, TS: max(stored.TS, later.TS)}
}

// dueAndUnpaired counts the records that could give a lone result at a step.
func dueAndUnpaired(r recording, at int, sides []string, result string) (count int) {
	var now int64
	for _, s := range r.Steps[:at+1] {
		now = max(now, s.In.TS)
	}
	for i, s := range r.Steps[:at] {
		in, reach := s.In, r.Params["after"]
		if in.Topic == "right" {
			reach = r.Params["before"]
		}
		if !slices.Contains(sides, in.Topic) || in.TS+reach+r.Params["grace"] >= now || loneResult(in) != result {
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
	return later.In.Topic != stored.Topic && slices.Contains(sorted(later.Out), pairResult(stored, later.In).String())
}
