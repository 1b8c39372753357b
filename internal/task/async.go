package task

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

// aheadPerSlot is how many calls a task may have begun for each that may run. With
// more than one, an async call or a busy key does not leave the other slots idle.
const aheadPerSlot = 4

// AsyncCalls runs the calls that wait, as on an HTTP request. They are a task's only goroutines.
type AsyncCalls struct {
	prefetchers []*prefetcher
	prefetching *prefetcher // the one at work
	current     *prefetcher // that of the record being processed, if it has one
	window      int         // the most calls that a prefetcher may have begun

	await    func(done <-chan struct{}, alarm <-chan time.Time) error // as in the Env
	undo     *Undo
	failures *Failures

	ctx     context.Context // nil until the first call
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// A Caller is a step that makes async calls, in one task.
type Caller struct {
	async *AsyncCalls
	slots chan struct{}
	last  map[string]*call // of each key
}

// Caller sets up a step whose calls each take one of some slots while they run.
func (a *AsyncCalls) Caller(slots chan struct{}) *Caller {
	a.window += aheadPerSlot * cap(slots)
	return &Caller{async: a, slots: slots, last: map[string]*call{}}
}

// A Job is an async call, and what follows from it.
type Job struct {
	Work func(context.Context) error // runs on a goroutine of its own
	Then func() error                // runs in the record's turn, if Work succeeded
}

type call struct {
	Job
	caller  *Caller
	key     string
	at      rowPosition
	claimed bool

	err  error
	done chan struct{} // closed once err is set

	// passed is closed when the task has gone on from the record. After a failure the
	// key's next call waits for that, so a task that stops makes none out of order.
	passed chan struct{}
}

// Call begins a job if the task is prefetching, and otherwise finishes the record's.
// Jobs with the same key, unless that is nil, work one after another.
func (c *Caller) Call(key []byte, prepare func() Job) error {
	if s := c.async.prefetching; s != nil {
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
		if err := c.async.wait(own, nil); err != nil {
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
	s := c.async.current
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
	async := c.async
	if async.ctx == nil {
		async.ctx, async.cancel = context.WithCancel(context.Background())
	}
	ctx, begun := async.ctx, &call{Job: job, caller: c, err: errGoexit, done: make(chan struct{}), passed: make(chan struct{})}
	async.running.Go(func() {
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

func (a *AsyncCalls) wait(c *call, alarm <-chan time.Time) error {
	if a.await == nil {
		<-c.done
		return nil
	}
	return a.await(c.done, alarm)
}

// awaitCalls reports whether an input's head can be taken with no wait. If not it
// has waited, and the task's driver gets a chance to commit before it asks again.
func (a *AsyncCalls) awaitCalls(in *input, nextAlarm func() (time.Time, bool)) (ready bool, err error) {
	i := slices.IndexFunc(a.prefetchers, func(p *prefetcher) bool { return p.in == in })
	if i < 0 {
		return true, nil
	}
	s := a.prefetchers[i]
	a.current = s
	if in.merger != nil {
		s.advance() // over the rows that have only now been put in order
	}
	for _, c := range s.headCalls() {
		if !c.finished() {
			var alarm <-chan time.Time
			if at, ok := nextAlarm(); ok && a.await != nil {
				alarm = time.After(time.Until(at))
			}
			if err := a.wait(c, alarm); err != nil || a.await != nil {
				return false, err
			}
		}
		if c.err != nil {
			break // the later ones may wait for the task to go on
		}
	}
	return true, nil //nolint:nilerr // a call's error is its record's, and surfaces in that record's turn
}

// Prefetching reports whether the record at hand is being run ahead of its turn. It
// will come again, so a step must have no effect now.
func (a *AsyncCalls) Prefetching() bool { return a.prefetching != nil }

func (a *AsyncCalls) end() {
	if a.ctx == nil {
		return
	}
	a.cancel()
	a.running.Wait()
	a.ctx = nil
	for _, p := range a.prefetchers {
		for _, c := range slices.Concat(p.abandoned, p.calls) {
			clear(c.caller.last)
		}
		*p = prefetcher{in: p.in, async: a}
	}
}
