package streamstest_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
	"github.com/weirstreams/weir/topology/processor"
)

// A turnstile is a job on a stream. Releases add, remove and revise its aggregates, while the
// steps that lead to streams' outputs, or go by event time, stay as they first were.
type turnstile struct {
	*world
	fixed, switches, revisions map[string]int

	tables   map[string]func() rows
	streams  map[string]func() []string // each record, as its key and value
	written  map[string][]string
	hasMoved bool
}

var (
	turnstileFixed    = []string{"echo", "moved echo", "numbered", "windows", "lookup", "moved lookup"}
	turnstileSwitches = []string{"count", "trail", "moved count", "moved sum", "tally", "last"}
	numbers           = processor.NewStore("numbers", serde.JSON[seat](), serde.JSON[int]())
	tallies           = processor.NewStore("tallies", serde.JSON[seat](), serde.JSON[int]())
)

const (
	entries    = "s"
	windowSize = 20 // milliseconds, and so records
)

func gateOf(_ seat, value string) (seat, bool) { return seatOf(versionOf(value)), true }

func (j *turnstile) entries(moved bool) []sent {
	log := slices.Clone(j.logs[entries])
	for i := 0; moved && i < len(log); i++ {
		log[i].key, _ = gateOf(log[i].key, log[i].value)
	}
	return log
}

func (j *turnstile) on(name string) bool { return j.fixed[name] > 0 || j.switches[name]%2 == 1 }

func toTable[V any](j *turnstile, name string, table topology.Table[seat, V], moved bool, fold func(values []string) any) {
	ktable.To(ktable.MapValues(table, func(_ seat, v V) (string, error) { return fmt.Sprint(v), nil }), j.topic(name))
	j.tables[name] = func() rows {
		lists, table := map[seat][]string{}, rows{}
		for _, r := range j.entries(moved) {
			lists[r.key] = append(lists[r.key], r.value)
			table[r.key] = fmt.Sprint(fold(lists[r.key]))
		}
		return table
	}
}

func (j *turnstile) toStream(name string, s topology.Stream[seat, string], moved bool, suffix func(r sent, nth int) string) {
	kstream.To(s, j.topic(name))
	j.streams[name] = func() (records []string) {
		seen := map[seat]int{}
		for _, r := range j.entries(moved) {
			seen[r.key]++
			records = append(records, fmt.Sprint(r.key, r.value+suffix(r, seen[r.key])))
		}
		return records
	}
}

func numbering(s topology.Stream[seat, string], name string, store *processor.Store[seat, int], step int, opts ...topology.Option) topology.Stream[seat, string] {
	return kstream.WithValueSerde(processor.ProcessValues(s, name, func(c *processor.ValueContext[string], r topology.Record[seat, string]) error {
		n, _ := store.Get(c, r.Key)
		store.Put(c, r.Key, n+step)
		c.Forward(fmt.Sprint(r.Value, "#", n+step))
		return nil
	}, append(opts, processor.Uses(store))...), serde.String())
}

// rowBefore is what a record of the stream finds in the table.
func (j *turnstile) rowBefore(r sent, _ int) string {
	earlier := slices.DeleteFunc(slices.Clone(j.logs["a"]), func(row sent) bool { return row.version > r.version })
	return "+" + latest(earlier)[r.key]
}

func (j *turnstile) declareFixed(b *topology.Builder, s topology.Stream[seat, string], moved func() topology.Stream[seat, string]) {
	same := func(sent, int) string { return "" }
	if j.on("echo") {
		j.toStream("echo", s, false, same)
	}
	if j.on("moved echo") {
		j.toStream("moved-echo", moved(), true, same)
	}
	if j.on("numbered") {
		j.toStream("numbered", numbering(s, "number", numbers, 1), false, func(_ sent, nth int) string { return fmt.Sprint("#", nth) })
	}
	if j.on("lookup") || j.on("moved lookup") {
		looking := s
		if !j.on("lookup") {
			looking = moved()
		}
		found := kstream.LeftJoinTable(looking, ktable.From(b, j.topic("a"), topology.Versioned(time.Hour)), "lookup",
			func(_ seat, v, row string, _ bool) (string, error) { return v + "+" + row, nil })
		j.toStream("found", found, !j.on("lookup"), j.rowBefore)
	}
	if j.on("windows") {
		counts := kstream.Count(kstream.WindowBy(kstream.GroupByKey(s, "by-window"), topology.Tumbling(windowSize*time.Millisecond), topology.Grace(time.Minute)), "windows")
		ktable.To(counts, j.windows())
	}
}

func (j *turnstile) windows() topology.Topic[topology.Windowed[seat], int64] {
	return topology.NewTopic("windows", topology.WindowedSerde(j.forms[0], topology.Tumbling(windowSize*time.Millisecond)), serde.Int64())
}

func (j *turnstile) declareAggregates(s topology.Stream[seat, string], moved func() topology.Stream[seat, string]) {
	length := func(values []string) any { return len(values) }
	if j.on("count") {
		toTable(j, "counts", kstream.Count(kstream.GroupByKey(s, "to-count"), "count", topology.Revision(j.revisions["count"])), false, length)
	}
	if mark := fmt.Sprint("/", j.revisions["trail"]); j.on("trail") {
		add := func(_ seat, trail, v string) (string, error) { return trail + mark + v, nil }
		toTable(j, "trails", kstream.Reduce(kstream.GroupByKey(s, "to-trail"), "trail", add, topology.Revision(j.revisions["trail"])), false, func(values []string) any {
			trail := values[0]
			for _, v := range values[1:] {
				trail += mark + v
			}
			return trail
		})
	}
	if j.on("moved count") {
		toTable(j, "gate-counts", kstream.Count(kstream.GroupByKey(moved(), "to-gate-count"), "gate-count", topology.Revision(j.revisions["moved count"])), true, length)
	}
	if factor := 1 + j.revisions["moved sum"]; j.on("moved sum") {
		sums := kstream.Aggregate(kstream.GroupBy(s, "by-gate", j.forms[0], gateOf), "sum", serde.JSON[int](), func() int { return 0 },
			func(_ seat, _ string, sum int) (int, error) { return sum + factor, nil }, topology.Revision(factor))
		toTable(j, "sums", sums, true, func(values []string) any { return factor * len(values) })
	}
	if step := 1 + j.revisions["tally"]; j.on("tally") {
		toTable(j, "tally-out", kstream.ToTable(numbering(s, "tally", tallies, step, topology.Revision(step)), "tallied"), false, func(values []string) any {
			return fmt.Sprint(values[len(values)-1], "#", step*len(values))
		})
	}
	if j.on("last") {
		toTable(j, "lasts", kstream.ToTable(s, "last", topology.Revision(j.revisions["last"])), false, func(values []string) any { return values[len(values)-1] })
	}
}

func (j *turnstile) build() *topology.Topology {
	j.tables, j.streams = map[string]func() rows{}, map[string]func() []string{}
	j.note("release %v %v with revisions %v", set(j.fixed), set(j.switches), set(j.revisions))
	b := topology.New()
	s := kstream.From(b, j.topic(entries))
	moved := sync.OnceValue(func() topology.Stream[seat, string] {
		return kstream.Repartition(kstream.Rekey(s, j.forms[0], gateOf), "gates")
	})
	j.declareFixed(b, s, moved)
	j.declareAggregates(s, moved)
	return operatortest.Build(j, b)
}

func (j *turnstile) input() string {
	if j.streams["found"] != nil && j.chance(3) {
		return "a"
	}
	return entries
}

// checkStreams fails if an output has a record that it should not, or if it is to be complete and lacks one.
func (j *turnstile) checkStreams(complete bool) {
	for output, batch := range j.streams {
		records, err := streamstest.Read(j.driver, j.topic(output))
		j.must(err)
		for _, r := range records {
			j.written[output] = append(j.written[output], fmt.Sprint(r.Key, r.Value))
		}
		left := batch()
		for _, record := range j.written[output] {
			i := slices.Index(left, record)
			if i < 0 {
				j.must(fmt.Errorf("%s has %s wrongly or twice; it lacks %v", output, record, left))
			}
			left = slices.Delete(left, i, i+1)
		}
		if complete && len(left) > 0 {
			j.must(fmt.Errorf("%s lacks %v", output, left))
		}
	}
}

func (j *turnstile) checkWindows() {
	records, err := streamstest.Table(j.driver, j.windows())
	j.must(err)
	got, want := map[string]int64{}, map[string]int64{}
	for key, count := range records {
		got[fmt.Sprint(key.Key, key.Start.UnixMilli()/windowSize)] = count
	}
	for _, r := range j.logs[entries] {
		want[fmt.Sprint(r.key, r.version/windowSize)]++
	}
	if !maps.Equal(got, want) {
		j.must(fmt.Errorf("the windows are\n%v, and should be\n%v; dropped: %v", got, want, j.driver.Dropped()))
	}
}

func (j *turnstile) refused(err error) bool {
	return errors.Is(err, streams.ErrIncompatible) && strings.Contains(err.Error(), "have moved")
}

// release changes one setting, and takes that back if the release is refused.
func (j *turnstile) release(settings map[string]int) error {
	name := j.pick(turnstileSwitches)
	settings[name]++
	err := j.driver.Restart(j.build())
	if j.refused(err) {
		settings[name]--
		return j.driver.Restart(j.build())
	}
	return err
}

// settled reports whether the app goes on. It may stop only where keys have moved and it cannot follow.
func (j *turnstile) settled(err error, complete bool) bool {
	if j.refused(err) {
		j.checkStreams(false)
		j.Log("stopped:", err)
		return false
	}
	j.must(err)
	j.checkStreams(complete)
	if !complete {
		return true
	}
	for output, want := range j.tables {
		j.wantTable(output, want())
	}
	if j.on("windows") {
		j.checkWindows()
	}
	return true
}

func (j *turnstile) step() (goesOn bool) {
	var err error
	switch j.random.IntN(7) {
	case 0, 1:
		err = j.release(j.switches)
	case 2:
		err = j.release(j.revisions)
	case 3, 4:
		// A key that moved away and back, unnoticed, could have had its last record taken in place before the others.
		if (j.hasMoved || j.streams["found"] != nil) && !j.settled(j.driver.Commit(), true) {
			return false
		}
		j.moveKeys(j.input())
		j.hasMoved = true
	case 5:
		err = j.driver.Restart(j.build())
	}
	if !j.settled(err, false) {
		return false
	}
	for range j.random.IntN(20) {
		topic := j.input()
		j.send(topic, topic != entries && j.chance(4))
	}
	switch j.random.IntN(6) {
	case 0:
		return true
	case 1:
		return j.settled(j.commitPart(j.input()), false)
	}
	j.note("commit")
	return j.settled(j.driver.Commit(), true)
}

func TestStreamsWhoseKeysMoveAndAggregatesChangeHaveEachRecordOnceAndInOrder(t *testing.T) {
	eachSeed(t, 40, func(t *testing.T, seed uint64) {
		j := &turnstile{world: newWorld(t, seed), fixed: map[string]int{}, switches: map[string]int{}, revisions: map[string]int{}, written: map[string][]string{}}
		for range 1 + j.random.IntN(2) {
			j.fixed[j.pick(turnstileFixed)]++
			j.switches[j.pick(turnstileSwitches)] += j.random.IntN(2)
		}
		j.start(j.build(), streamstest.Config{Seed: seed})
		for range 10 {
			if !j.step() {
				return
			}
		}
		j.settled(j.driver.Commit(), true)
	})
}
