package oracle

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

func windowPorts() map[string]port {
	all := map[string]port{
		"suppress-time-limit": {judge: releasedOnTime, inert: nullKey, build: func(s *scene) {
			emitTable(s, ktable.Suppress(s.table("in"), "held", s.millis("limit")))
		}},
		"cogroup": asTable(func(s *scene) {
			left := kstream.Contribute(kstream.GroupByKey(s.stream("left"), "lefts"), func(_, v, text string) (string, error) { return text + v, nil })
			right := kstream.Contribute(kstream.GroupByKey(s.stream("right"), "rights"), func(_, v, text string) (string, error) { return text + strings.ToUpper(v), nil })
			emitTable(s, kstream.Cogroup(left.And(right), "texts", serde.String(), func() string { return "" }))
		}),
	}
	for kind, windows := range map[string]func(*scene) topology.Windows{
		"tumbling": func(s *scene) topology.Windows { return topology.Tumbling(s.millis("size")) },
		"hopping":  func(s *scene) topology.Windows { return topology.Hopping(s.millis("size"), s.millis("advance")) },
		"sliding":  func(s *scene) topology.Windows { return topology.Sliding(s.millis("size")) },
		"session":  func(s *scene) topology.Windows { return topology.Sessions(s.millis("gap")) },
	} {
		updates := asTable(func(s *scene) { emitBags(s, kind, windows(s)) })
		final := asStream(func(s *scene) { emitBags(s, kind, windows(s), kstream.FinalResults()) })
		if kind == "sliding" {
			updates.judge, final.judge = withoutTardyWindows(updates), withoutTardyWindows(final)
		}
		if kind == "session" {
			updates.judge, final.judge = untilSessionsPart(updates), untilSessionsPart(final)
		}
		updates.inert, final.inert = nullKey, nullKey
		if kind == "sliding" {
			updates.inert, final.inert = anyNull, anyNull
		}
		all[kind+"-updates"], all[kind+"-final"] = updates, final
		if !slices.Contains(forReference, kind+"-suppressed") {
			all[kind+"-suppressed"] = final
		}
	}
	return all
}

// releasedOnTime compares each key up to a change that comes when its wait is over. Kafka Streams
// lets that take the place of the one that has waited, which weir has let go by then.
func releasedOnTime(r recording, got [][]record, _ []bool) error {
	since, parted, now := map[string]int64{}, map[string]bool{}, int64(0)
	for i, s := range r.Steps {
		if s.In.Key != nil {
			key := *s.In.Key
			now = max(now, s.In.TS)
			if first, waiting := since[key]; waiting {
				parted[key] = parted[key] || first+r.Params["limit"] <= now
			} else {
				since[key] = s.In.TS
			}
		}
		for _, out := range s.Out {
			delete(since, out.row())
		}
		compared := func(records []record) []string {
			return sorted(slices.DeleteFunc(slices.Clone(records), func(r record) bool { return parted[r.row()] }))
		}
		if got, want := compared(got[i]), compared(s.Out); !slices.Equal(got, want) {
			return fmt.Errorf("step %d, %v: got %v, want %v", i, s.In, got, want)
		}
	}
	return nil
}

func emitBags(s *scene, kind string, windows topology.Windows, opts ...topology.Option) {
	in := s.stream("in")
	if kind != "sliding" { // the other windows of Kafka Streams aggregate a null value
		in = whole(in, func(e event) []event {
			if e.NullValue {
				e.Value, e.NullValue = "_", false
			}
			return []event{e}
		})
	}
	bag := func(_ topology.Windowed[string], a, b string) (string, error) {
		return string(slices.Sorted(slices.Values([]byte(a + b)))), nil
	}
	var merge topology.Option
	if kind == "session" {
		merge = kstream.MergeSessions(bag)
	}
	windowed := kstream.WindowBy(kstream.GroupByKey(in, "by-key"), windows, append(opts, topology.Grace(s.millis("grace")))...)
	bags := kstream.Aggregate(windowed, "bags", serde.String(), func() string { return "" }, bag, merge)
	s.emit(kstream.Transform(ktable.ToStream(bags), func(r topology.Record[topology.Windowed[string], string]) ([]event, error) {
		return []event{{Key: windowedKey(r.Key.Key, r.Key.Start.UnixMilli(), r.Key.End.UnixMilli()), Value: r.Value, NullValue: r.NullValue}}, nil
	}))
}

// withoutTardyWindows leaves out the sliding windows that Kafka Streams may get
// wrong: those around a record older than the grace that did not exist before it.
func withoutTardyWindows(p port) func(recording, [][]record, []bool) error {
	return func(r recording, got [][]record, committed []bool) error {
		size, ignored, times, now := r.Params["size"], map[string]bool{}, map[string][]int64{}, int64(0)
		for _, s := range r.Steps {
			if s.In.Key == nil || s.In.Value == nil {
				continue
			}
			key, ts := *s.In.Key, s.In.TS
			now = max(now, ts)
			for start := ts - size; ts < now-r.Params["grace"] && start <= ts+1; start++ {
				arose := slices.ContainsFunc(times[key], func(t int64) bool { return start == max(0, t-size) || start == t+1 })
				if !arose || !slices.ContainsFunc(times[key], func(t int64) bool { return start <= t && t <= start+size }) {
					ignored[windowedKey(key, start, start+size)] = true
				}
			}
			times[key] = append(times[key], ts)
		}
		kept := func(records []record) []record {
			return slices.DeleteFunc(slices.Clone(records), func(r record) bool { return ignored[r.row()] })
		}
		r.Steps = slices.Clone(r.Steps)
		for i := range r.Steps {
			r.Steps[i].Out, got[i] = kept(r.Steps[i].Out), kept(got[i])
		}
		return p.judge(r, got, committed)
	}
}

// untilSessionsPart compares each key up to the first of its records that Kafka Streams
// takes though it is, or may be, near a closed session.
func untilSessionsPart(p port) func(recording, [][]record, []bool) error {
	return func(r recording, got [][]record, committed []bool) error {
		for key, steps := range stepsInCommon(r) {
			only := func(records []record) []record {
				return slices.DeleteFunc(slices.Clone(records), func(r record) bool { return !strings.HasPrefix(r.row(), key+"[") })
			}
			own, ownGot := recording{Params: r.Params}, make([][]record, steps)
			for i, s := range r.Steps[:steps] {
				own.Steps, ownGot[i] = append(own.Steps, step{In: s.In, Out: only(s.Out)}), only(got[i])
			}
			if err := p.judge(own, ownGot, committed); err != nil {
				return err
			}
		}
		return nil
	}
}

// stepsInCommon returns, for each key, the number of steps before the rules for sessions part.
func stepsInCommon(r recording) map[string]int {
	type session struct{ start, end int64 }
	gap, sessions, steps, now := r.Params["gap"], map[string][]session{}, map[string]int{}, int64(0)
	for i, s := range r.Steps {
		if s.In.Key == nil {
			steps[spell(nil)] = len(r.Steps)
			continue
		}
		key, ts := *s.In.Key, s.In.TS
		if _, seen := steps[key]; !seen {
			steps[key] = len(r.Steps)
		}
		now = max(now, ts)
		closedBefore := now - r.Params["grace"] - gap
		merged, nearClosed, spanned := session{ts, ts}, false, false
		var others []session
		for _, old := range sessions[key] {
			near := old.start-gap <= ts && ts <= old.end+gap
			if near && old.end >= closedBefore {
				merged, spanned = session{min(merged.start, old.start), max(merged.end, old.end)}, spanned || old.start <= ts
			} else {
				others, nearClosed = append(others, old), nearClosed || near
			}
		}
		if merged.end < closedBefore {
			continue
		}
		if nearClosed || ts < closedBefore && !spanned {
			steps[key] = min(steps[key], i)
		}
		sessions[key] = append(others, merged)
	}
	return steps
}
