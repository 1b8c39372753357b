package task

import (
	"math"
	"sync/atomic"

	"github.com/weirstreams/weir/state"
)

// Inputs holds a task's input partitions, and the steps that take their records.
type Inputs struct {
	sub       *Sub
	partition int32
	counts    map[string]int32 // every topic's partitions

	all     []*input // as in the sub-topology
	current *input   // whose head is being processed
	spill   spill
	moved   bool // a position or a time has changed since the last seal
	halted  bool
	stopped bool         // for the end of a Change
	paused  *atomic.Bool // nil if it never is

	placed     map[string]Placed // as in a Checkpoint
	placements *Placements
	checked    *Checked
	waiter     checkWaiter

	backpressure func(topic string) *atomic.Bool
	cause        *[]Header

	failures *Failures
	calls    *AsyncCalls
	replay   *replay
}

func (s *Inputs) of(topic string) *input { return s.all[s.sub.InputIndex(topic)] }

// enter makes an input the one that an error is reported for.
func (s *Inputs) enter(in *input) { s.current, s.failures.Step = in, in.step }

func (s *Inputs) isPaused() bool { return s.stopped || s.paused != nil && s.paused.Load() }

// OnRecord sets the step that takes the records of one of the user's topics.
func (s *Inputs) OnRecord(topic, step string, take func(*Record) error) {
	in := s.of(topic)
	in.step, in.onRecord = step, tolerant(s, in, take, func(r *Record) Record { return *r })
}

// TimeBy orders the records of one of the user's topics by the times that timeOf
// gives. It is called once for each record, which is then the next to be taken.
func (s *Inputs) TimeBy(topic string, timeOf func(*Record) int64) {
	s.of(topic).timeOf = timeOf
}

// OnRow sets the step that takes the rows of a repartition topic.
func (s *Inputs) OnRow(topic, step string, take func(*Row) error) {
	in := s.of(topic)
	in.step, in.onRow = step, tolerant(s, in, take, (*Row).asRecord)
}

// OnEveryRow is OnRow for rows of which none may be left out, for the reason given.
// The exception is a row whose key no store can hold, which an earlier release may have
// written: what takes it back has the same key, and is left out too.
func (s *Inputs) OnEveryRow(topic, step, why string, take func(*Row) error) {
	in := s.of(topic)
	take, unstorable := s.failures.final(take, why), state.LongestKey(math.MaxInt)
	refuse := tolerant(s, in, func(r *Row) error { return neverStored(len(r.Key) + len(r.Member)) }, (*Row).asRecord)
	in.step, in.onRow = step, func(r *Row) error {
		if len(r.Key)+len(r.Member) >= unstorable {
			return refuse(r)
		}
		return take(r)
	}
}

// Origin returns where the record at hand was read. A timer has none.
func (s *Inputs) Origin() (topic string, offset int64, ok bool) {
	if s.current == nil {
		return "", 0, false
	}
	return s.current.Topic, s.offsetIn(s.current), true
}

// offsetIn returns that of the record at hand, which may be a dead letter's.
func (s *Inputs) offsetIn(in *input) int64 {
	if s.replay.record != nil {
		return s.replay.record.Offset
	}
	return in.offset()
}

// PauseWhile keeps the task from all work while a flag of Backpressure is up. The
// readers that it waits for must not depend on it.
func (s *Inputs) PauseWhile(flag *atomic.Bool) { s.paused = flag }

// Prefetch has an input's records run ahead of their turn, to start their async calls.
func (s *Inputs) Prefetch(topic string) {
	s.calls.prefetchers = append(s.calls.prefetchers, &prefetcher{in: s.of(topic), async: s.calls})
}

// RedatingOf returns that of a repartition topic.
func (s *Inputs) RedatingOf(topic string) *Redating { return &s.of(topic).redating }
