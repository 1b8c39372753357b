package streams

// asWorker does some work once one of the instance's workers is free.
func (t *activeTask) asWorker(work func() error) error {
	t.takeWorker()
	if !t.working {
		return t.ctx.Err()
	}
	defer t.leaveWorker()
	defer t.outage.Store(nil)
	return work()
}

// takeWorker gives up if the task is stopped. The loop commits nothing while it waits
// for that, and the turns of other tasks may be long.
func (t *activeTask) takeWorker() {
	select {
	case t.in.workers <- struct{}{}:
		t.working = true
		t.turn.start()
	case <-t.ctx.Done():
	}
}

func (t *activeTask) leaveWorker() {
	if t.working {
		t.working = false
		t.worked.Add(int64(t.turn.stop()))
		<-t.in.workers
	}
}
