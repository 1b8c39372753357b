package task

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

// aheadPerSlot is how many calls a task may have begun for each that may run. With
// more than one, a slow call or a busy key does not leave the other slots idle.
const aheadPerSlot = 4

// slowCalls are the only goroutines that a task has.
type slowCalls struct {
	scouts   []*scout
	scouting *scout // the one at work
	window   int    // the most calls that a scout may have begun

	ctx     context.Context // nil until the first call
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// A Caller is a step that makes slow calls, in one task.
type Caller struct {
	task  *Task
	slots chan struct{}
	last  map[string]*call // of each key
}

// Caller sets up a step whose calls each take one of some slots while they run.
func (t *Task) Caller(slots chan struct{}) *Caller {
	t.slow.window += aheadPerSlot * cap(slots)
	return &Caller{task: t, slots: slots, last: map[string]*call{}}
}

// A Job is a slow call, and what follows from it.
type Job struct {
	Work func(context.Context) error // runs on a goroutine of its own
	Then func() error                // runs in the record's turn, if Work succeeded
}

type call struct {
	Job
	caller  *Caller
	key     string
	at      place
	claimed bool

	err  error
	done chan struct{} // closed once err is set

	// passed is closed when the task has gone on from the record. After a failure the
	// key's next call waits for that, so a task that stops makes none out of order.
	passed chan struct{}
}

// Call begins a job if the task is scouting, and otherwise finishes the record's.
// Jobs with the same key, unless that is nil, work one after another.
func (c *Caller) Call(key []byte, prepare func() Job) error {
	t := c.task
	if s := t.slow.scouting; s != nil {
		var earlier *call
		if key != nil {
			earlier = c.last[string(key)]
		}
		begun := c.begin(prepare(), earlier)
		begun.key, begun.at, s.calls = string(key), s.next, append(s.calls, begun)
		if key != nil {
			c.last[begun.key] = begun
		}
		return nil
	}
	own := c.claim(key)
	if own == nil {
		own = c.begin(prepare(), nil)
	}
	for !own.finished() {
		if err := t.await(own, nil); err != nil {
			return Blame(Blameless, err)
		}
	}
	if own.err != nil {
		return Blame(UserError, own.err)
	}
	return own.Then()
}

// claim goes by key and not by order, which a FlatMap over a Go map would not keep.
func (c *Caller) claim(key []byte) *call {
	s := c.task.scoutOf(c.task.current)
	if s == nil {
		return nil
	}
	for _, begun := range s.headCalls() {
		if !begun.claimed && begun.caller == c && begun.key == string(key) {
			begun.claimed = true
			return begun
		}
	}
	return nil
}

var errGoexit = errors.New("the function ended its goroutine instead of returning")

func (c *Caller) begin(job Job, earlier *call) *call {
	slow := &c.task.slow
	if slow.ctx == nil {
		slow.ctx, slow.cancel = context.WithCancel(context.Background())
	}
	ctx, begun := slow.ctx, &call{Job: job, caller: c, err: errGoexit, done: make(chan struct{}), passed: make(chan struct{})}
	slow.running.Go(func() {
		defer close(begun.done)
		begun.err = begun.work(ctx, earlier)
	})
	return begun
}

func (c *call) work(ctx context.Context, earlier *call) error {
	if earlier != nil {
		<-earlier.done
		if earlier.err != nil {
			select {
			case <-earlier.passed:
			case <-ctx.Done():
			}
		}
	}
	select {
	case c.caller.slots <- struct{}{}:
		defer func() { <-c.caller.slots }()
	case <-ctx.Done():
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return Catch(func() error { return c.Work(ctx) })
}

func (c *call) finished() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

// pass is for a call whose record is done with. It reports whether the call is too,
// which that of a record that was left out may not be.
func (c *call) pass() (over bool) {
	select {
	case <-c.passed:
	default:
		close(c.passed)
	}
	over = c.finished()
	if over && c.caller.last[c.key] == c {
		delete(c.caller.last, c.key)
	}
	return over
}

func (t *Task) await(c *call, alarm <-chan time.Time) error {
	if t.Await == nil {
		<-c.done
		return nil
	}
	return t.Await(c.done, alarm)
}

// awaitCalls reports whether an input's head can be taken with no wait. If not it
// has waited, and the task's caller gets a chance to commit before it asks again.
func (t *Task) awaitCalls(in *input) (ready bool, err error) {
	s := t.scoutOf(in)
	if s == nil {
		return true, nil
	}
	if in.merger != nil {
		s.advance(t) // over the rows that have only now been put in order
	}
	for _, c := range s.headCalls() {
		if !c.finished() {
			var alarm <-chan time.Time
			if at, ok := t.Alarm(); ok && t.Await != nil {
				alarm = time.After(time.Until(at))
			}
			if err := t.await(c, alarm); err != nil || t.Await != nil {
				return false, err
			}
		}
		if c.err != nil {
			break // the later ones may wait for the task to go on
		}
	}
	return true, nil //nolint:nilerr // a call's error is its record's, and surfaces in that record's turn
}

// EndCalls cancels the slow calls and waits for their goroutines. Records that are
// still queued will have theirs made again.
func (t *Task) EndCalls() {
	if t.slow.ctx == nil {
		return
	}
	t.slow.cancel()
	t.slow.running.Wait()
	t.slow.ctx = nil
	for _, s := range t.slow.scouts {
		for _, c := range slices.Concat(s.stray, s.calls) {
			clear(c.caller.last)
		}
		*s = scout{in: s.in}
	}
}
