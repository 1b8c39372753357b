package streams

import "time"

// awaitCall is the engine's Await. Others get the worker meanwhile, and the wait
// is no part of the task's load. It ends early if the task is woken, as for a seal.
func (t *activeTask) awaitCall(done <-chan struct{}, alarm <-chan time.Time) error {
	t.leaveWorker()
	defer t.takeWorker()
	select {
	case <-done:
	case <-alarm:
	case <-t.wake:
	case <-t.ctx.Done():
	}
	return t.ctx.Err()
}
