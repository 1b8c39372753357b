package timetwin_test

import (
	"fmt"
	"slices"
	"time"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
	"github.com/weirstreams/weir/topology/processor"
)

// mostEvents keeps joins of joins small.
const mostEvents = 80

// stream returns one that has been through up to depth steps that go by time. It
// may be one that another step reads too.
func (s *scene) stream(depth int) stream {
	var in stream
	switch {
	case len(s.streams) > 0 && s.chance(4):
		in = pick(s, s.streams...)
	case depth <= 0:
		in = s.source()
	default:
		in = s.timed(s.stream(depth-1), depth)
	}
	if len(in.events) > mostEvents {
		in = s.filter(in, len(in.events)/mostEvents+1)
	}
	return s.shuffle(in, depth)
}

func (s *scene) source() stream {
	name, in := s.input("stream", false, false)
	return s.result(name, kstream.From(s.builder, in.topic), in.events, lineage{unordered: s.disorder > 0, latest: latestOf(in.events), reached: latestOf(in.events)})
}

// timed adds a step that goes by time, and that has a batch definition for its input.
func (s *scene) timed(in stream, depth int) stream {
	steps := []func() stream{
		func() stream { return s.windows(in) },
		func() stream { return s.windows(in) },
		func() stream { return s.joinStreams(in, s.stream(s.random.IntN(depth))) },
		func() stream { return s.joinTable(in, depth) },
		func() stream { return s.joinTable(in, depth) },
	}
	if !in.unordered {
		steps = append(steps, func() stream { return s.timer(in) }, func() stream { return s.punctuate(in) })
	}
	if in.sequential() {
		steps = append(steps, func() stream { return s.suppress(in) }, func() stream { return s.expirations(in) })
	}
	if in.unordered && !in.vague && s.disorder == 0 && !tied(in.events) && s.chance(2) {
		s.recordOrder(in)
	}
	return pick(s, steps...)()
}

// shuffle mostly adds a step that moves records, or mixes them with others.
func (s *scene) shuffle(in stream, depth int) stream {
	switch s.random.IntN(8) {
	case 0, 1, 2:
		return s.rekey(in)
	case 3:
		name := s.step("Repartition(%s)", in.name)
		in.moved = true
		return s.result(name, kstream.Repartition(in.Stream, name), in.events, in.lineage)
	case 4:
		return s.merge(in, s.stream(depth-1))
	case 5:
		return s.filter(in, 2)
	}
	return in
}

func (s *scene) rekey(in stream) stream {
	n, events := int(s.between(1, int64(len(keys)))), slices.Clone(in.events)
	for i, e := range events {
		events[i].key = keyFor(e.key+e.value, n)
	}
	in.moved = true
	out := kstream.Rekey(in.Stream, text, func(key, value string) (string, bool) { return keyFor(key+value, n), true })
	return s.result(s.step("Rekey(%s) to %d keys", in.name, n), out, events, in.lineage)
}

func (s *scene) filter(in stream, oneIn int) stream {
	name := s.step("Filter(%s), 1 in %d", in.name, oneIn)
	keep := func(_, value string) bool { return hash(name+value)/7%oneIn == 0 }
	events := slices.DeleteFunc(slices.Clone(in.events), func(e event) bool { return !keep(e.key, e.value) })
	return s.result(name, kstream.Filter(in.Stream, keep), events, in.lineage)
}

func (s *scene) merge(a, b stream) stream {
	op, merge, l := "MergeInPlace", kstream.MergeInPlace[string, string], a.and(b.lineage)
	if l.moved || s.chance(2) {
		op, merge, l.moved = "Merge", kstream.Merge[string, string], true
	}
	return s.result(s.step("%s(%s, %s)", op, a.name, b.name), merge(a.Stream, b.Stream), slices.Concat(a.events, b.events), l)
}

// aggregate is Count, or a Reduce that shows the order of its records.
func aggregate[K any](g kstream.Grouped[K, string], name string, reduce bool) (topology.Table[K, string], fold) {
	if reduce {
		return kstream.Reduce(g, name, func(_ K, all, next string) (string, error) { return all + "." + next, nil }), concat
	}
	return spell(kstream.Count(g, name)), count
}

func spell[K, V any](t topology.Table[K, V]) topology.Table[K, string] {
	return ktable.WithValueSerde(ktable.MapValues(t, func(_ K, v V) (string, error) { return fmt.Sprint(v), nil }), text)
}

var aggregateNames = map[bool]string{false: "Count", true: "Reduce"}

// A windowKind is some windows, and how they cut one key's events.
type windowKind struct {
	name    string
	windows topology.Windows
	cut     func([]event) []window
	fixed   bool // no record decides where they lie
}

func (s *scene) windowKind() windowKind {
	size := s.between(2, 40)
	advance := s.between((size+2)/3, size)
	return pick(s,
		windowKind{fmt.Sprintf("Tumbling(%d)", size), topology.Tumbling(millis(size)), func(g []event) []window { return hopping(g, size, size) }, true},
		windowKind{fmt.Sprintf("Hopping(%d, %d)", size, advance), topology.Hopping(millis(size), millis(advance)), func(g []event) []window { return hopping(g, size, advance) }, true},
		windowKind{fmt.Sprintf("Sliding(%d)", size), topology.Sliding(millis(size)), func(g []event) []window { return sliding(g, size) }, false},
		windowKind{fmt.Sprintf("Sessions(%d)", size), topology.Sessions(millis(size)), func(g []event) []window { return sessions(g, size) }, false},
	)
}

// windows gives final results, or every update. Where the updates have no batch
// definition it checks the table that they leave, and gives its input.
func (s *scene) windows(in stream) stream {
	kind, grace, final, reduce := s.windowKind(), s.grace(), s.chance(2), in.sequential() && s.chance(2)
	name := s.step("%s of %s in %s, grace %d, final %v", aggregateNames[reduce], in.name, kind.name, grace, final)
	opts := []topology.Option{topology.Grace(millis(grace))}
	if final {
		opts = append(opts, kstream.FinalResults())
	}
	table, f := aggregate(kstream.WindowBy(kstream.GroupByKey(in.Stream, name+"-by-key"), kind.windows, opts...), name, reduce)
	var rows, updates []event
	for _, group := range byKey(in.events) {
		for _, w := range kind.cut(group) {
			rows = append(rows, w.row(f, grace))
			for _, e := range running(w.events, f) {
				updates = append(updates, at(e.time, e.key, spellWindow(w.start, w.end, e.value)))
			}
		}
	}
	if !final && (!kind.fixed || in.unordered || s.chance(3)) {
		s.outputs = append(s.outputs, output{step: name, read: writeWindows(name, table), want: rows})
		return in
	}
	if !final {
		rows = updates
	}
	out := kstream.Map(ktable.ToStream(table), func(w topology.Windowed[string], value string) (string, string, error) {
		return w.Key, spellWindow(w.Start.UnixMilli(), w.End.UnixMilli(), value), nil
	})
	in.moved = true
	return s.result(name, out, rows, in.through(final, grace))
}

func (s *scene) joinStreams(left, right stream) stream {
	op := pick(s, "Join", "LeftJoin", "OuterJoin")
	p := pairing{s.between(0, 20), s.between(0, 20), s.grace(), op != "Join", op == "OuterJoin"}
	name := s.step("%s(%s, %s), %d before, %d after, grace %d", op, left.name, right.name, p.before, p.after, p.grace)
	window, grace := kstream.JoinWindow{Before: millis(p.before), After: millis(p.after)}, topology.Grace(millis(p.grace))
	var out topology.Stream[string, string]
	switch op {
	case "Join":
		out = kstream.Join(left.Stream, right.Stream, name, window, inner, grace)
	case "LeftJoin":
		out = kstream.LeftJoin(left.Stream, right.Stream, name, window, leftOuter, grace)
	default:
		out = kstream.OuterJoin(left.Stream, right.Stream, name, window, fullOuter, grace)
	}
	return s.result(name, out, p.join(left.events, right.events), left.and(right.lineage).through(p.leftAlone, p.grace))
}

func inner(_, l, r string) (string, error)                            { return pair(l, r), nil }
func leftOuter(_, l, r string, _ bool) (string, error)                { return pair(l, r), nil }
func fullOuter(_, l string, _ bool, r string, _ bool) (string, error) { return pair(l, r), nil }

// countRuns declares the processor whose batch definition is timeouts.
func countRuns(in stream, name string, delay int64) topology.Stream[string, string] {
	type context = *processor.ValueContext[string]
	counts, timer := processor.NewStore(name+"-counts", text, serde.Int64()), processor.NewTimer(name+"-timer", processor.StreamTime, text)
	return processor.ProcessValues(in.Stream, name, func(c context, r record) error {
		n, _ := counts.Get(c, r.Key)
		counts.Put(c, r.Key, n+1)
		timer.Set(c, r.Key, r.Time.Add(millis(delay)))
		return nil
	}, processor.Uses(counts), processor.OnTimer(timer, func(c context, key string, _ time.Time) error {
		n, _ := counts.Get(c, key)
		counts.Delete(c, key)
		c.Forward(fmt.Sprint(n))
		return nil
	}))
}

func (s *scene) timer(in stream) stream {
	delay := s.wait(30, in.events, in.lineage)
	in.fired = true
	name := s.step("timer on %s, %d after a key's last record", in.name, delay)
	return s.result(name, countRuns(in, name, delay), timeouts(in.events, delay), in.through(false, 0))
}

func (s *scene) punctuate(in stream) stream {
	type context = *processor.Context[string, string]
	interval := s.wait(40, in.events, in.lineage)
	in.fired = true
	name := s.step("punctuation on %s, every %d", in.name, interval)
	counts := processor.NewStore(name+"-counts", text, serde.Int64())
	out := processor.Process(in.Stream, name, func(c context, r record) error {
		n, _ := counts.Get(c, r.Key)
		counts.Put(c, r.Key, n+1)
		return nil
	}, processor.Uses(counts), processor.Every(millis(interval), processor.StreamTime, func(c context, _ time.Time) error {
		empty := true
		for key, n := range counts.All(c) {
			empty = false
			counts.Delete(c, key)
			c.Forward(key, fmt.Sprint(n))
		}
		if empty {
			c.Forward("", "a call for an interval without records")
		}
		return nil
	}))
	in.moved = true
	return s.result(name, out, tallies(in.events, interval), in.through(false, 0))
}

// recordOrder adds a step whose result depends on when held records take their turns.
func (s *scene) recordOrder(in stream) {
	if s.chance(2) {
		name := s.step("Reduce of the held records of %s", in.name)
		oneWindow := kstream.WindowBy(kstream.GroupByKey(in.Stream, name+"-by-key"), topology.Tumbling(millis(cutoff)), topology.Grace(0))
		table, _ := aggregate(oneWindow, name, true)
		s.outputs = append(s.outputs, output{step: name, read: writeWindows(name, table), unmodelled: true})
		return
	}
	delay := s.between(1, 60)
	name := s.step("timer on the held records of %s, after %d", in.name, delay)
	s.outputs = append(s.outputs, output{step: name, read: writeStream(name, countRuns(in, name, delay)), unmodelled: true})
}
