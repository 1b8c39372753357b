package timetwin_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// This file has the batch definitions. They know nothing of partitions or commits.

// An event is a stream's record or a table's change.
type event struct {
	key, value string
	time       int64

	// due is the watermark at which it is given, provided that no step before held
	// anything back. It is later than time for a record that its step holds back.
	due int64
}

// deleted is the value of a tombstone.
const deleted = "∅"

func (e event) String() string { return fmt.Sprintf("%s=%s@%d", e.key, e.value, e.time) }

func at(time int64, key, value string) event { return event{key, value, time, time} }

func inTimeOrder(events []event) []event {
	return slices.SortedStableFunc(slices.Values(events), func(a, b event) int { return cmp.Compare(a.time, b.time) })
}

// byKey yields each key's events in time order.
func byKey(events []event) (groups [][]event) {
	all := map[string][]event{}
	for _, e := range inTimeOrder(events) {
		all[e.key] = append(all[e.key], e)
	}
	for _, key := range slices.Sorted(maps.Keys(all)) {
		groups = append(groups, all[key])
	}
	return groups
}

// tied reports whether two events of a key are due at once, and so have no order.
func tied(events []event) bool {
	seen := map[event]bool{}
	for _, e := range events {
		seen[event{key: e.key, due: e.due}] = true
	}
	return len(seen) < len(events)
}

// A fold is an aggregate's value over some events in time order.
type fold func([]event) string

func count(events []event) string { return fmt.Sprint(len(events)) }

func concat(events []event) string {
	var values []string
	for _, e := range events {
		values = append(values, e.value)
	}
	return strings.Join(values, ".")
}

// running gives the aggregate of each key after each of its events.
func running(events []event, f fold) (changes []event) {
	for _, group := range byKey(events) {
		for i, e := range group {
			changes = append(changes, at(e.time, e.key, f(group[:i+1])))
		}
	}
	return changes
}

// A window has at least one event, and is over once time has reached over.
type window struct {
	start, end, over int64
	events           []event
}

func (w window) row(f fold, grace int64) event {
	last := w.events[len(w.events)-1]
	return event{last.key, spellWindow(w.start, w.end, f(w.events)), last.time, w.over + grace}
}

func spellWindow(start, end int64, value string) string {
	return fmt.Sprintf("[%d,%d]%s", start, end, value)
}

// cut gives the windows with these starts that have events, from start to start+reach.
func cut(group []event, starts []int64, size, reach int64) (windows []window) {
	for _, start := range slices.Compact(slices.Sorted(slices.Values(starts))) {
		inside := slices.DeleteFunc(slices.Clone(group), func(e event) bool { return e.time < start || e.time > start+reach })
		if len(inside) > 0 {
			windows = append(windows, window{start, start + size, start + reach + 1, inside})
		}
	}
	return windows
}

func hopping(group []event, size, advance int64) []window {
	var starts []int64
	for _, e := range group {
		for start := e.time - e.time%advance; start+size > e.time; start -= advance {
			starts = append(starts, start)
		}
	}
	return cut(group, starts, size, size-1)
}

func sliding(group []event, size int64) []window {
	var starts []int64
	for _, e := range group {
		starts = append(starts, e.time-size, e.time+1)
	}
	return cut(group, starts, size, size)
}

func sessions(group []event, gap int64) (windows []window) {
	for i, e := range group {
		if i == 0 || e.time-group[i-1].time > gap {
			windows = append(windows, window{start: e.time})
		}
		w := &windows[len(windows)-1]
		w.end, w.over, w.events = e.time, e.time+gap+1, append(w.events, e)
	}
	return windows
}

func pair(left, right string) string { return "(" + left + "+" + right + ")" }

// A pairing is a join of two streams.
type pairing struct {
	before, after, grace  int64
	leftAlone, rightAlone bool
}

func (p pairing) join(lefts, rights []event) (results []event) {
	meet := func(l, r event) bool { return l.key == r.key && l.time-p.before <= r.time && r.time <= l.time+p.after }
	for _, l := range lefts {
		for _, r := range rights {
			if meet(l, r) {
				results = append(results, at(max(l.time, r.time), l.key, pair(l.value, r.value)))
			}
		}
		if p.leftAlone && !slices.ContainsFunc(rights, func(r event) bool { return meet(l, r) }) {
			results = append(results, event{l.key, pair(l.value, ""), l.time, l.time + p.after + p.grace + 1})
		}
	}
	for _, r := range rights {
		if p.rightAlone && !slices.ContainsFunc(lefts, func(l event) bool { return meet(l, r) }) {
			results = append(results, event{r.key, pair("", r.value), r.time, r.time + p.before + p.grace + 1})
		}
	}
	return results
}

// rowsAt gives a table after its changes up to and including a time.
func rowsAt(changes []event, time int64) map[string]string {
	rows := map[string]string{}
	for _, c := range inTimeOrder(changes) {
		if c.time <= time {
			rows[c.key] = c.value
		}
	}
	maps.DeleteFunc(rows, func(_, value string) bool { return value == deleted })
	return rows
}

func lookUp(events []event, table func(time int64) map[string]string, left bool) (results []event) {
	for _, e := range events {
		row, found := table(e.time)[e.key]
		if found || left {
			results = append(results, at(e.time, e.key, pair(e.value, row)))
		}
	}
	return results
}

// expire adds a deletion for each row that has not changed before its time is up.
func expire(changes []event, ttl int64) (results []event) {
	for _, group := range byKey(changes) {
		for i, c := range group {
			results = append(results, c)
			if c.value != deleted && (i+1 == len(group) || group[i+1].time >= c.time+ttl) {
				results = append(results, at(c.time+ttl, c.key, deleted))
			}
		}
	}
	return results
}

// suppress gives the last of each run of changes that lie within limit of the run's first.
func suppress(changes []event, limit int64) (results []event) {
	for _, group := range byKey(changes) {
		for i, c := range group {
			if i == 0 || c.time >= results[len(results)-1].due {
				results = append(results, event{due: c.time + limit})
			}
			last := &results[len(results)-1]
			last.key, last.value, last.time = c.key, c.value, c.time
		}
	}
	return results
}

// timeouts counts each run of a key's events that a silence of delay ends, at the end of the silence.
func timeouts(events []event, delay int64) (results []event) {
	for _, group := range byKey(events) {
		for _, w := range sessions(group, delay-1) {
			results = append(results, at(w.end+delay, group[0].key, count(w.events)))
		}
	}
	return results
}

// tallies counts each key's events in each interval, at the interval's end.
func tallies(events []event, interval int64) (results []event) {
	for _, group := range byKey(events) {
		for _, w := range hopping(group, interval, interval) {
			results = append(results, at(w.end, group[0].key, count(w.events)))
		}
	}
	return results
}
