package timetwin_test

import (
	"fmt"
	"maps"
	"slices"

	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

// A table is a step's result in the topology, and in batch as of any time.
type table struct {
	topology.Table[string, string]
	name   string
	rowsAt func(time int64) map[string]string
	lineage

	// changes are known only if each stems from one record, and so has that record's time.
	changes      []event
	changesKnown bool
}

func tableOf(t topology.Table[string, string], name string, changes []event, l lineage) table {
	return table{t, name, func(time int64) map[string]string { return rowsAt(changes, time) }, l, changes, true}
}

func (s *scene) joinTable(in stream, depth int) stream {
	var (
		t     table
		grace int64
		opts  []topology.Option
	)
	switch {
	case s.disorder > 0 || s.chance(6):
		grace = s.grace()
		t, opts = s.versioned(grace), []topology.Option{topology.Grace(millis(grace))}
	case in.sequential() && s.chance(4):
		t = s.derive(s.fromStream(in))
	default:
		t = s.derive(s.table(depth))
	}
	if in.fired && (t.fired || t.delayed) {
		in = s.withoutTies(in, t)
	}
	left := s.chance(2)
	name := s.step("JoinTable(%s, %s), left %v, grace %d", in.name, t.name, left, grace)
	var out topology.Stream[string, string]
	if left {
		out = kstream.LeftJoinTable(in.Stream, t.Table, name, leftOuter, opts...)
	} else {
		out = kstream.JoinTable(in.Stream, t.Table, name, inner, opts...)
	}
	l := in.and(t.lineage).through(grace > 0, grace)
	l.vague, l.latest, l.reached = l.vague || grace > 0, in.latest, in.latest // the table's time does not move the stream's
	return s.result(name, out, lookUp(in.events, t.rowsAt, left), l)
}

// withoutTies is for a table that changes as time passes, and is thus read in time order with its
// stream. A record that time has made goes before such a table's rows of the same millisecond.
func (s *scene) withoutTies(in stream, t table) stream {
	tied := map[[2]string]bool{}
	for _, e := range in.events {
		if t.rowsAt(e.time)[e.key] != t.rowsAt(e.time - 1)[e.key] {
			tied[[2]string{e.key, e.value}] = true
		}
	}
	keep := func(key, value string) bool { return !tied[[2]string{key, value}] }
	events := slices.DeleteFunc(slices.Clone(in.events), func(e event) bool { return !keep(e.key, e.value) })
	return s.result(s.step("Filter(%s), without ties", in.name), kstream.Filter(in.Stream, keep), events, in.lineage)
}

// table is read from a topic, or aggregated from a stream.
func (s *scene) table(depth int) table {
	if s.chance(3) {
		in := s.stream(s.random.IntN(depth))
		if in.sequential() {
			return s.fromStream(in)
		}
	}
	return s.plain()
}

func (s *scene) plain() table {
	name, in := s.input("table", true, true)
	return tableOf(ktable.From(s.builder, in.topic), name, in.events, lineage{})
}

func (s *scene) versioned(grace int64) table {
	history := grace + pick[int64](s, 1, 50, 10*span)
	name, in := s.input(fmt.Sprintf("table with a history of %d,", history), true, false)
	return tableOf(ktable.From(s.builder, in.topic, topology.Versioned(millis(history))), name, in.events, lineage{})
}

// fromStream needs a sequential stream.
func (s *scene) fromStream(in stream) table {
	if s.chance(3) {
		name := s.step("ToTable(%s)", in.name)
		return tableOf(kstream.ToTable(in.Stream, name), name, in.events, in.lineage)
	}
	reduce := s.chance(2)
	name := s.step("%s(%s)", aggregateNames[reduce], in.name)
	t, f := aggregate(kstream.GroupByKey(in.Stream, name+"-by-key"), name, reduce)
	return tableOf(t, name, running(in.events, f), in.lineage)
}

// derive puts a table through up to two more steps.
func (s *scene) derive(t table) table {
	for range s.random.IntN(3) {
		steps := []func(table) table{s.repartitionTable, s.regroup, s.joinByForeignKey}
		if t.changesKnown {
			steps = append(steps, s.expire)
		}
		t = pick(s, steps...)(t)
	}
	return t
}

func (s *scene) repartitionTable(t table) table {
	t.name = s.step("Repartition(%s)", t.name)
	t.Table, t.moved = ktable.Repartition(t.Table, t.name), true
	return t
}

func (s *scene) regroup(in table) table {
	n, collect := int(s.between(1, int64(len(keys)))), s.chance(2)
	out := table{name: s.step("GroupBy(%s) to %d keys, Collect %v", in.name, n, collect), lineage: in.and(lineage{moved: true})}
	groups := ktable.GroupBy(in.Table, out.name+"-groups", text, func(_, value string) (string, bool) { return keyFor(value, n), true })
	if collect {
		out.Table = spell(ktable.Collect(groups, out.name))
	} else {
		out.Table = spell(ktable.Count(groups, out.name))
	}
	out.rowsAt = func(time int64) map[string]string {
		rows, lists, results := in.rowsAt(time), map[string][]string{}, map[string]string{}
		for _, key := range slices.Sorted(maps.Keys(rows)) {
			group := keyFor(rows[key], n)
			lists[group] = append(lists[group], rows[key])
		}
		for group, list := range lists {
			results[group] = fmt.Sprint(len(list))
			if collect {
				results[group] = fmt.Sprint(list)
			}
		}
		return results
	}
	return out
}

func (s *scene) joinByForeignKey(left table) table {
	right, keepsLeft := s.plain(), s.chance(2)
	out := table{name: s.step("ForeignKeyJoin(%s, %s), left %v", left.name, right.name, keepsLeft), lineage: left.and(lineage{moved: true})}
	ref := func(_, value string) (string, bool) { return keyFor(value, 3), true }
	if keepsLeft {
		out.Table = spell(ktable.ForeignKeyLeftJoin(left.Table, right.Table, out.name, ref, leftOuter))
	} else {
		out.Table = spell(ktable.ForeignKeyJoin(left.Table, right.Table, out.name, ref, inner))
	}
	out.rowsAt = func(time int64) map[string]string {
		rights, results := right.rowsAt(time), map[string]string{}
		for key, value := range left.rowsAt(time) {
			row, found := rights[keyFor(value, 3)]
			if found || keepsLeft {
				results[key] = pair(value, row)
			}
		}
		return results
	}
	return out
}

func (s *scene) expire(in table) table {
	ttl := s.wait(60, in.changes, in.lineage)
	in.fired = true
	name := s.step("Expire(%s) after %d", in.name, ttl)
	return tableOf(ktable.Expire(in.Table, name, millis(ttl)), name, expire(in.changes, ttl), in.through(false, 0))
}

func (s *scene) expirations(in stream) stream {
	t := s.expire(s.fromStream(in))
	return s.changesOf(t.name, t.Table, t.changes, t.lineage)
}

func (s *scene) suppress(in stream) stream {
	t, limit := s.fromStream(in), s.wait(40, in.events, in.lineage)
	name := s.step("Suppress(%s) for %d", t.name, limit)
	return s.changesOf(name, ktable.Suppress(t.Table, name, millis(limit)), suppress(t.changes, limit), t.through(true, 0))
}

// changesOf gives tombstones a value, as later steps would drop them.
func (s *scene) changesOf(name string, t topology.Table[string, string], changes []event, l lineage) stream {
	const gone = "gone"
	events := slices.Clone(changes)
	for i, e := range events {
		if e.value == deleted {
			events[i].value = gone
		}
	}
	out := kstream.Transform(ktable.ToStream(t), func(r record) ([]record, error) {
		if r.NullValue {
			r.Value, r.NullValue = gone, false
		}
		return []record{r}, nil
	})
	l.moved = true
	return s.result(name, out, events, l)
}
