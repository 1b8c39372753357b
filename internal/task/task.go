package task

import (
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weirstreams/weir/state"
)

// An Env is what a task needs from its caller.
type Env struct {
	Partitions map[string]int32      // of every topic
	Limits     map[string]int        // max.message.bytes of the topics written; none is no limit
	Rules      map[string]TopicRules // of the outputs
	Stores     map[string]*state.Store
	CacheBytes int // for each store's decoded values
	KeyHeaders *KeyHeaders

	// WriterID starts the key of every repartition record, and must never be
	// given to another task, nor to this one when it starts again.
	WriterID []byte

	// Now, if set, lets a key that is costly to settle rest for a while. It decides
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

	// Wait is called when a serde's service is away, with the number of tries
	// so far. It returns nil to have the serde tried again.
	Wait func(cause error, tries int) error

	// Await waits for a slow call to be done. It may return sooner, and does at the
	// alarm; with an error, if the task is to end. Whoever sets it must call EndCalls.
	// Without it Run itself waits, and leaves no call running when it returns.
	Await func(done <-chan struct{}, alarm <-chan time.Time) error
}

// Buffered is a step that holds work back until the commit.
type Buffered interface {
	// OpenBytes estimates the memory held back. It is 0 only with nothing to flush.
	OpenBytes() int

	// Keep puts what the step still holds in its store. It comes after every
	// Flush, any of which may have given it more.
	Keep() error
}

// Owing is a Buffered step whose work flows on to other steps.
type Owing interface {
	// Flush passes the work on. It may leave some for a later commit, once more
	// returns false.
	Flush(more func() bool) error

	// DirtyBytes estimates the memory of what has yet to flow, which OpenBytes leaves out.
	DirtyBytes() int
}

// A Task is one partition of one sub-topology. After an error it must be
// dropped, and its stores aborted.
type Task struct {
	Env
	Partition int32

	// Step names the step at work, for an error or a panic to be laid to.
	Step string

	// Suspect is the fault that a panic would now be laid to.
	Suspect Fault

	// Cause is the headers of the record that the step at work is acting on.
	Cause []Header

	sub        *Sub
	inputs     []*input
	current    *input // whose head is being processed
	slow       slowCalls
	watched    watched
	buffered   []Buffered
	owing      []Owing
	pending    []func() Pending
	flushFrom  int
	chores     []Chore
	clocks     []*Clock
	writers    []*writer
	written    int // bytes given to writers since the last seal
	envelopes  uint64
	revisions  []*Revisions
	revising   bool
	revised    []output // the outputs of the revision under way
	dropped    map[Drop]Tally
	checkpoint Checkpoint
	moved      bool // since the last seal
	halted     bool
	paused     *atomic.Bool // nil if it never is
	wall       int64        // as of the last Tick

	timelines  []*timeline
	turn       int       // the timeline that goes first
	active     *timeline // the last to go, whose record is at hand or whose time has made the chores due
	watermarks []*Watermark
	sources    *Sources
	present    int64 // as of the last Run
	spill      spill

	undoable bool           // an attempt is under way that keeps a journal
	undo     []func() error // that journal
}

// NewTask continues from a checkpoint, which has an offset for every input. The
// stores must hold what was committed with it.
func NewTask(sub *Sub, partition int32, env Env, from Checkpoint) (*Task, error) {
	t := &Task{Env: env, Partition: partition, sub: sub, checkpoint: from.clone()}
	for _, in := range sub.Inputs {
		t.inputs = append(t.inputs, &input{Input: in, next: from.Offsets[in.Topic], rowsDone: from.Rows[in.Topic], halt: math.MaxInt64})
	}
	t.spill = spill{create: env.Spill, room: env.MergeBytes}
	t.openTimelines()
	return t, sub.Wire(t)
}

// Buffer registers a step for each seal. One that is Owing is flushed after those
// before it, unless the last seal ran out of budget.
func (t *Task) Buffer(b Buffered) {
	t.buffered = append(t.buffered, b)
	if o, ok := b.(Owing); ok {
		t.owing = append(t.owing, o)
	}
	if c, ok := b.(Caching); ok && c.Watched() {
		t.watched.caches = append(t.watched.caches, c)
	}
}

// Origin returns where the record at hand was read. A chore has none.
func (t *Task) Origin() (topic string, offset int64, ok bool) {
	if t.current == nil {
		return "", 0, false
	}
	return t.current.Topic, t.current.offset(), true
}

// Written returns the bytes given to outputs and repartitions since the last seal.
func (t *Task) Written() int { return t.written }

// OpenBytes estimates the memory of the work that has not been sealed.
func (t *Task) OpenBytes() int {
	total := t.written
	for _, b := range t.buffered {
		total += b.OpenBytes()
	}
	for _, s := range t.Stores {
		total += s.OpenBytes()
	}
	return total
}

// DirtyBytes estimates the memory of the keys that have yet to settle.
func (t *Task) DirtyBytes() (total int) {
	for _, o := range t.owing {
		total += o.DirtyBytes()
	}
	return total
}

// Dirty reports whether there is anything to seal.
func (t *Task) Dirty() bool {
	return t.moved || t.OpenBytes() > 0 || slices.ContainsFunc(t.writers, (*writer).watermarkDue)
}

// MarkDirty makes the task dirty, so that its position gets committed.
func (t *Task) MarkDirty() { t.moved = true }
