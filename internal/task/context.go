package task

import (
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weirstreams/weir/state"
)

// A Context is a task as its operators see it. Each part owns its fields, and exports
// only what an operator may do with them.
type Context struct {
	Env
	Partition int32
	Graces    Graces
	// Cause is the headers of the record that the current step is acting on.
	Cause []Header

	Inputs   Inputs
	Outputs  Outputs
	Buffers  Buffers
	Timers   Timers
	Time     EventTime
	Calls    AsyncCalls
	Failures Failures
	Drops    Drops
	Undo     Undo
	Stages   Stages

	replay replay
}

func newContext(sub *Sub, partition int32, env Env, from Checkpoint) *Context {
	c := &Context{Env: env, Partition: partition, Graces: sub.Graces}
	c.Undo = Undo{stores: slices.Collect(maps.Values(env.Stores))}
	c.Drops = Drops{undo: &c.Undo}
	c.Failures = Failures{policy: sub.Policy, undo: &c.Undo, drops: &c.Drops, outputs: &c.Outputs}
	c.Calls = AsyncCalls{await: env.Await, undo: &c.Undo, failures: &c.Failures}
	c.Outputs = Outputs{
		partition: partition, writerID: env.WriterID, counts: env.Partitions, limits: env.Limits, rules: env.Rules, describe: env.Describe, now: env.Now,
		keyHeaders: maps.Clone(from.OutputHeaders), undo: &c.Undo, timers: &c.Timers, time: &c.Time, stages: &c.Stages, declared: sub.Outputs,
	}
	c.Inputs = Inputs{
		sub: sub, partition: partition, counts: env.Partitions, spill: spill{create: env.Spill, room: env.MergeBytes},
		placed: maps.Clone(from.Placed), placements: env.Placements, backpressure: env.Backpressure, failures: &c.Failures, calls: &c.Calls, cause: &c.Cause,
		checked: env.Checked, waiter: checkWaiter{wake: env.Wake},
	}
	c.Stages = Stages{change: &sub.Change, ended: from.Stage, begun: from.Stage, cursors: from.Cursors, inputs: &c.Inputs}
	c.Inputs.stopped = c.Stages.paused()
	for _, in := range sub.Inputs {
		c.Inputs.all = append(c.Inputs.all, newInput(in, &c.Stages, &from))
	}
	c.replay.open(c, from.Replays)
	c.Inputs.replay, c.Failures.owner = &c.replay, LetterOwner{sub.Policy.App, env.Incarnation, env.Inherited}
	c.Stages.openBackfills(from)
	c.Time = EventTime{today: env.Today, saved: maps.Clone(from.Clocks), savedInFormat1: from.Times == nil, inputs: &c.Inputs, timers: &c.Timers, undo: &c.Undo}
	c.Time.openTimelines(sub.Timelines, from.Times)
	return c
}

// An Env is what a task needs from its driver.
type Env struct {
	Partitions map[string]int32      // of every topic
	Limits     map[string]int        // max.message.bytes of the topics written; none is no limit
	Rules      map[string]TopicRules // of the outputs
	Stores     map[string]*state.Store
	CacheBytes int // for each store's decoded values
	Placements *Placements
	Applied    map[string]int64 // as in Checkpoints

	// Checked, if set, has lookups wait for the other partitions of their tables. Wake, if set,
	// is called by any goroutine when that has made the task Ready, and must not block.
	Checked *Checked
	Wake    func()

	// WriterID starts the key of every repartition record, and must never be
	// given to another task, nor to this one when it starts again.
	WriterID []byte

	// AppID is for the commands in errors, and the others as in a LetterOwner.
	AppID, Incarnation string
	Inherited          InheritedLetters

	// Now, if set, lets a key that is costly to flush wait for a later commit. It decides
	// only when an output is written, never what it holds.
	Now func() time.Time

	// Today, if set, returns the time beyond which a record is ahead of the wall clock.
	Today func() int64

	// MergeBytes is the memory for rows that wait for those of slower upstream tasks.
	// The rest go to files that Spill makes, if it is set.
	MergeBytes int
	Spill      func() (SpillFile, error)

	// Globals are the task's own readers of the global tables, by topic.
	Globals GlobalReaders
	// Describe is asked about a topic that was chosen for a record. It may wait while
	// Kafka is unavailable.
	Describe func(topic string) (Destination, error)
	// Backpressure, if set, returns a flag that is up while the readers of a repartition
	// topic are far behind. Whoever lowers it must have the task run again.
	Backpressure func(topic string) *atomic.Bool

	// Wait is called when the Schema Registry is unavailable, with the number of tries
	// so far. It returns nil to have the serde tried again.
	Wait func(cause error, tries int) error

	// Await waits for an async call to be done. It may return sooner, and does at the
	// alarm; with an error, if the task is to end. Whoever sets it must call EndCalls.
	// Without it Run itself waits, and leaves no call running when it returns.
	Await func(done <-chan struct{}, alarm <-chan time.Time) error
}

// Trace returns those of the Cause's headers that carry a trace. Only they go
// through tables: any other would describe one record of the many in a row.
func (c *Context) Trace() []Header {
	if len(c.Cause) == 0 {
		return nil
	}
	return traceOf(c.Cause)
}

// timerSize is the bytes that one firing counts for in a Run.
const timerSize = 128

// A Timer is work that falls due with time, such as closing windows. It is done a
// piece at a time, ahead of the next record, and a commit may fall between any two
// pieces. So one record may close a million windows, and no transaction is the
// larger for it. What is due must therefore follow from the stores and the clocks.
type Timer interface {
	Due() bool
	Fire() error

	// Alarm returns the wall time at which it will be due without more input, or Never.
	Alarm() int64
}

// Timers holds a task's timers, and the wall time.
type Timers struct {
	all  []Timer
	wall int64 // as of the last Tick
}

// Schedule adds a timer. The earlier ones go first, so that a step has all that its
// parents release at a time before it acts on that time.
func (s *Timers) Schedule(c Timer) { s.all = append(s.all, c) }

func (s *Timers) due() Timer {
	for _, c := range s.all {
		if c.Due() {
			return c
		}
	}
	return nil
}

// Wall returns the wall time of the last Tick, in Unix milliseconds.
func (s *Timers) Wall() int64 { return s.wall }
