package runtime

import (
	"context"
	"sync/atomic"
)

// A worker is a runner's use of the instance's Config.Workers slots.
type worker struct {
	ctx     context.Context // the runner's
	slots   chan struct{}
	holding bool

	turn   stopwatch    // runs while it holds a slot
	worked atomic.Int64 // nanoseconds
}

// do does some work once a slot is free.
func (w *worker) do(work func() error) error {
	w.acquire()
	if !w.holding {
		return w.ctx.Err()
	}
	defer w.release()
	return work()
}

// yield lets others have the slot during a wait, which is then no part of the task's load.
func (w *worker) yield(wait func() error) error {
	w.release()
	defer w.acquire()
	return wait()
}

// acquire gives up if the task is stopped. The loop commits nothing while it waits
// for that, and the turns of other tasks may be long.
func (w *worker) acquire() {
	select {
	case w.slots <- struct{}{}:
		w.holding = true
		w.turn.start()
	case <-w.ctx.Done():
	}
}

func (w *worker) release() {
	if w.holding {
		w.holding = false
		w.worked.Add(int64(w.turn.stop()))
		<-w.slots
	}
}
