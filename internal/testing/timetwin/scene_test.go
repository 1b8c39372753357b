package timetwin_test

import (
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
)

// Input is dated from firstTime, within span. The record that ends each input is dated
// endTime, and whatever is dated after cutoff stems from it and is not compared.
const (
	firstTime = 1_000_000
	span      = 400
	cutoff    = 2 * firstTime
	endTime   = 3 * firstTime
)

var (
	text = serde.String()
	keys = []string{"a", "b", "c", "d", "e"}
)

type (
	record    = topology.Record[string, string]
	textTopic = topology.Topic[string, string]
)

// A scene is a random topology, its input and its batch results.
type scene struct {
	random   *rand.Rand
	builder  *topology.Builder
	disorder int64 // how far out of order its input may be

	freeTimes []int // so that no two input records have one time
	inputs    []input
	streams   []stream
	outputs   []output // upstream first
	steps     []string
}

type input struct {
	topic   textTopic
	events  []event
	inOrder bool // even in a scene with disorder
}

// An output is a topic that a step writes.
type output struct {
	step string
	read reader
	want []event

	// prompt are those of want that the input makes due before the record that ends it.
	prompt []event

	// unmodelled says that it has no batch definition, and need only be the same in every run.
	unmodelled bool
}

// A stream is a step's result in the topology, and in batch.
type stream struct {
	topology.Stream[string, string]
	name   string
	events []event
	lineage
}

// A lineage is what the steps up to a stream mean for those after it.
type lineage struct {
	unordered bool  // its records may come out of time order
	delayed   bool  // its watermark may lag that of the inputs
	vague     bool  // its events' due times are not known
	moved     bool  // its keys may not be where its input had them
	fired     bool  // some of its records were made by the passing of time
	latest    int64 // the latest time of its inputs
	reached   int64 // the time that all of them come to, which is less until a step goes by their time
}

func (l lineage) and(other lineage) lineage {
	return lineage{
		l.unordered || other.unordered, l.delayed || other.delayed, l.vague || other.vague, l.moved || other.moved,
		l.fired || other.fired, max(l.latest, other.latest), min(l.reached, other.reached),
	}
}

// through gives the lineage after a step that goes by time.
func (l lineage) through(holds bool, grace int64) lineage {
	l.vague, l.reached = l.vague || l.delayed || l.unordered, l.latest
	l.unordered, l.delayed = l.unordered || holds, l.delayed || holds || grace > 0
	return l
}

// sequential reports whether each key's records come in one order, that of their times.
func (s stream) sequential() bool { return !s.unordered && !tied(s.events) }

func newScene(seed uint64, disorderly bool) *scene {
	s := &scene{random: rand.New(rand.NewPCG(seed, 1)), builder: topology.New()}
	if disorderly {
		s.disorder = s.between(1, 30)
	}
	s.freeTimes = s.random.Perm(span)
	s.stream(int(s.between(1, 4)))
	return s
}

func (s *scene) String() string { return strings.Join(s.steps, "\n") }

func (s *scene) between(least, most int64) int64 { return least + s.random.Int64N(most-least+1) }

func (s *scene) chance(n int) bool { return s.random.IntN(n) == 0 }

func pick[T any](s *scene, from ...T) T { return from[s.random.IntN(len(from))] }

// grace is often the least that the input allows.
func (s *scene) grace() int64 { return s.disorder + pick(s, 0, 0, s.between(1, 20)) }

// wait returns a time to wait after events, or an interval. Two steps that fall due in
// one millisecond have no order by time, so it avoids that for events that were fired.
func (s *scene) wait(most int64, events []event, l lineage) int64 {
	n := s.between(1, most)
	coincides := func(e event) bool {
		return e.time%n == 0 || slices.ContainsFunc(events, func(later event) bool { return later.key == e.key && later.time == e.time+n })
	}
	for l.fired && slices.ContainsFunc(events, coincides) {
		n++
	}
	return n
}

// step describes a step, and returns its name.
func (s *scene) step(format string, args ...any) string {
	name := fmt.Sprint("s", len(s.steps))
	s.steps = append(s.steps, name+" = "+fmt.Sprintf(format, args...))
	return name
}

func millis(n int64) time.Duration { return time.Duration(n) * time.Millisecond }

func hash(value string) int { return int(crc32.ChecksumIEEE([]byte(value)) >> 1) }

// keyFor spreads values over the first n keys.
func keyFor(value string, n int) string { return keys[hash(value)%n] }

// input makes a topic that may be empty, have a hot key, or fall silent early.
func (s *scene) input(op string, deletes, inOrder bool) (name string, in input) {
	size := min(pick(s, 0, 3, 15, 25, 25, 40, 40, 40), len(s.freeTimes))
	times := slices.Sorted(slices.Values(s.freeTimes[:size]))
	s.freeTimes = s.freeTimes[size:]
	if s.chance(5) {
		times = times[:size/2]
	}
	name = s.step("%s of %d records", op, len(times))
	in = input{topic: operatortest.Strings(name), inOrder: inOrder}
	spread, hot, present := int(s.between(1, int64(len(keys)))), s.chance(3), map[string]bool{}
	for i, t := range times {
		e := at(firstTime+int64(t), pick(s, keys[:spread]...), fmt.Sprintf("%c%d", 'A'+len(s.inputs), i))
		if hot && !s.chance(8) {
			e.key = keys[0]
		}
		if deletes && present[e.key] && s.chance(5) {
			e.value = deleted
		}
		present[e.key] = e.value != deleted
		in.events = append(in.events, e)
	}
	s.inputs = append(s.inputs, in)
	return name, in
}

func latestOf(events []event) (latest int64) {
	for _, e := range events {
		latest = max(latest, e.time)
	}
	return latest
}

// result has a step's stream written to a topic, and offers it to later steps.
func (s *scene) result(name string, out topology.Stream[string, string], events []event, l lineage) stream {
	result := stream{kstream.WithValueSerde(kstream.WithKeySerde(out, text), text), name, events, l}
	o := output{step: name, read: writeStream(name, result.Stream), want: events}
	if !l.vague {
		o.prompt = slices.DeleteFunc(slices.Clone(events), func(e event) bool { return e.due > l.reached })
	}
	s.outputs, s.streams = append(s.outputs, o), append(s.streams, result)
	return result
}
