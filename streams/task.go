package streams

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/meta"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/internal/protocol/assign"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/state"
)

const (
	// turnBytes is the work that a task does before it lets another have its worker.
	turnBytes = 256 << 10

	// backlogBytes of queued input count as a backlog.
	backlogBytes = 1 << 20
)

// errOutOfRange ends a task whose position is not in its input. Records may be
// gone, or another instance may have taken the task over and purged them; only
// the committed checkpoint can tell.
var errOutOfRange = errors.New("the position is out of range")

type taskID struct {
	sub       *task.Sub
	partition int32
}

func (id taskID) key() string { return meta.TaskKey(id.sub, id.partition) }

func (id taskID) name() assign.Task { return assign.Task{Sub: id.sub.Name(), Partition: id.partition} }

// inputsOf yields the inputs that have the task's partition, with their indexes.
func (in *instance) inputsOf(id taskID) iter.Seq2[int, task.Input] {
	return id.sub.InputsAt(id.partition, in.topics.Partitions)
}

// A report is a task's sealed work, or the error that ended it.
type report struct {
	task        *activeTask
	work        *task.Work
	lastChanges []kafka.Fingerprint // once committed, for each of the work's Changes
	err         error
}

// A task is the goroutine around one of the engine's tasks. It lives from one
// recovery until it is stopped, and holds one of the workers while it works.
type activeTask struct {
	taskID
	in     *instance
	halt   *RecordError // the record to stop short of, if any
	tenure int          // in which it was assigned
	ctx    context.Context
	cancel context.CancelFunc
	done   chan struct{}

	// What others tell the task.
	wake     chan struct{}
	sealWith atomic.Pointer[budget]
	mu       sync.Mutex
	inbox    []delivery
	barrier  barrierSlot

	// What the task tells the loop.
	running                atomic.Bool // it has recovered
	dirty, backlog, halted atomic.Bool
	worked                 atomic.Int64 // nanoseconds as a worker
	owedBytes              atomic.Int64
	idleSince              atomic.Pointer[time.Time] // nil while it has input to work on

	// What it tells whoever asks for the Status.
	restoring  atomic.Pointer[restoration]
	outage     atomic.Pointer[error] // of a serde's service, in this turn
	turn       stopwatch             // runs while it holds a worker
	watermarks atomic.Pointer[[]task.StepWatermark]
	pending    task.Pending // as of the last commit; once it is running, under the health's lock

	// The loop's own.
	sealing  bool      // a report is due
	measured time.Time // when worked was last read

	// The goroutine's own.
	engine    *task.Task
	stores    map[string]*state.Store
	globals   task.GlobalReaders
	feeds     []*feed
	openBytes int64
	working   bool // it holds a worker
}

func newTask(in *instance, id taskID, halt *RecordError) *activeTask {
	t := &activeTask{taskID: id, in: in, halt: halt, done: make(chan struct{}), wake: make(chan struct{}, 1), stores: map[string]*state.Store{}}
	t.barrier.answered = make(chan *task.Barrier, 1)
	t.measured, t.tenure = time.Now(), in.group.held
	t.ctx, t.cancel = context.WithCancel(in.alive)
	t.idleSince.Store(new(time.Time))
	return t
}

func (t *activeTask) run(s *survey) {
	defer close(t.done)
	err := t.recover(s)
	if err == nil {
		withdraw := t.shelve()
		t.running.Store(true)
		t.in.fetcher.add(t.feeds)
		err = t.process()
		withdraw()
		t.engine.EndCalls()
		t.engine.Close()
		t.in.fetcher.remove(t.feeds)
	}
	t.globals.Release()
	t.report(report{err: err})
	t.account(0, 0)
}

// abort drops what the stores hold beyond the last commit, once the task is done
// and none of its work is in a transaction.
func (t *activeTask) abort() {
	for _, store := range t.stores {
		store.Abort()
	}
}

func (t *activeTask) report(r report) {
	r.task = t
	if t.ctx.Err() == nil {
		select {
		case t.in.reports <- r:
		case <-t.ctx.Done():
		}
	}
}

func (t *activeTask) deliver(d delivery) {
	t.mu.Lock()
	t.inbox = append(t.inbox, d)
	t.mu.Unlock()
	signal(t.wake)
}

// process returns when the task has failed or is cancelled.
func (t *activeTask) process() (err error) {
	for err == nil && t.ctx.Err() == nil {
		if err := t.takeDeliveries(); err != nil {
			return err
		}
		t.engine.Tick(time.Now())
		t.engine.Observe(t.in.sources.latest.Load())
		t.exchangeBarriers()
		// A task that holds and owes nothing may always work, so none starves the others.
		room := t.openBytes == 0 || !t.in.full()
		if b := t.sealWith.Swap(nil); b != nil {
			err = t.seal(b)
		} else if t.engine.Ready() && room {
			t.publish(true)
			err = t.asWorker(func() error { return t.engine.Run(t.more) })
			t.publish(true)
		} else {
			t.rest()
		}
	}
	return err
}

func (t *activeTask) more(bytes int) bool {
	if bytes > 0 && !t.dirty.Load() {
		t.dirty.Store(true) // now, as slow functions could make the turn a long one
		t.in.nudge()
	}
	select {
	case <-t.ctx.Done():
		return false
	default:
		return bytes < turnBytes && t.sealWith.Load() == nil
	}
}

func (t *activeTask) seal(b *budget) error {
	var work *task.Work
	err := t.asWorker(func() (err error) {
		allowed := b.draw(t.engine.Halted())
		defer allowed.end()
		work, err = t.engine.Seal(func(spent int) bool { return allowed.spend(spent) && t.ctx.Err() == nil })
		return err
	})
	if err == nil {
		t.publish(t.engine.Ready())
		t.report(report{work: work})
	}
	return err
}

// waitForService is the engine's Wait. Others get the worker meanwhile.
func (t *activeTask) waitForService(cause error, tries int) error {
	t.outage.Store(&cause)
	t.leaveWorker()
	defer t.takeWorker()
	return retry.Pause(t.ctx, t.in.log, "a serde's service", cause, tries)
}

func (t *activeTask) takeDeliveries() error {
	t.mu.Lock()
	inbox := t.inbox
	t.inbox = nil
	t.mu.Unlock()
	for _, d := range inbox {
		if d.outOfRange {
			return fmt.Errorf("topic %q partition %d: %w", d.feed.topic, d.feed.partition, errOutOfRange)
		}
		t.engine.Feed(d.feed.index, d.records, d.more)
		d.feed.intake = intake{taken: d.records[len(d.records)-1].Offset + 1, held: d.feed.held + int(d.size), more: d.more}
	}
	if len(inbox) > 0 {
		signal(t.in.sources.stir)
	}
	t.noteEnds()
	return nil
}

// rest waits for input, or for the loop to ask for a seal.
func (t *activeTask) rest() {
	until, imminent := t.awaitInputs()
	t.publish(imminent || t.engine.Ready())
	var impatient <-chan time.Time
	if !until.IsZero() {
		impatient = time.After(time.Until(until))
	}
	var alarm <-chan time.Time
	if at, ok := t.engine.Alarm(); ok && !t.engine.Ready() {
		alarm = time.After(time.Until(at))
	}
	select {
	case <-t.wake:
	case <-alarm:
	case <-t.awaitTable():
	case <-t.ctx.Done():
	case <-impatient:
		t.dropEmptyWaits()
	}
}

// account enters the task's memory in the instance's totals.
func (t *activeTask) account(open, owed int64) {
	t.in.openBytes.Add(open - t.openBytes)
	t.in.owedBytes.Add(owed - t.owedBytes.Swap(owed))
	t.openBytes = open
}

// publish tells the fetcher and the loop how the task stands.
func (t *activeTask) publish(busy bool) {
	backlog := false
	for _, feed := range t.feeds {
		queued := t.engine.Queued(feed.index)
		t.in.fetcher.consumed(feed, int64(feed.held-queued))
		feed.held = queued
		backlog = backlog || busy && (feed.more && feed.behind || queued > backlogBytes)
	}
	t.account(int64(t.engine.OpenBytes()), int64(t.engine.OwedBytes()))
	if t.sub.GoesByTime() {
		t.watermarks.Store(new(t.engine.Watermarks()))
	}

	news := t.in.full()

	tell := func(flag *atomic.Bool, now bool) { news = flag.Swap(now) != now || news }
	tell(&t.dirty, t.engine.Dirty())
	tell(&t.backlog, backlog)
	tell(&t.halted, t.engine.Halted())
	if busy {
		t.idleSince.Store(nil)
	} else if t.idleSince.Load() == nil {
		t.idleSince.Store(new(time.Now()))
		news = true
	}
	if news {
		t.in.nudge()
	}
}
