package task

// Run does the chores that are due and processes queued input, earliest first, for
// as long as it is Ready and more returns true. More is told the bytes read and written so far.
func (t *Task) Run(more func(bytes int) bool) (err error) {
	defer func() {
		err = withPanic(err, recover())
		if err != nil && t.current != nil {
			err = &RecordError{Topic: t.current.Topic, Partition: t.Partition, Offset: t.current.offset(), Step: t.Step, Err: err}
		}
		t.current, t.Cause = nil, nil
		if t.Await == nil {
			t.EndCalls()
		}
	}()
	t.turn, t.present = (t.turn+1)%len(t.timelines), t.Present()
	for bytes := -t.written; t.paused == nil || !t.paused.Load(); {
		size, goOn, err := t.work()
		if err != nil || !goOn {
			return err
		}
		if size == noWork {
			continue
		}
		bytes += size
		if !more(bytes + t.written) {
			break
		}
	}
	return nil
}

// noWork is the size of a round in which only time moved, or a timeline stalled.
const noWork = -1

// work does one piece of a chore or takes one record, if it can, and returns its size.
func (t *Task) work() (size int, goOn bool, err error) {
	if chore := t.dueChore(); chore != nil {
		t.moved, t.Cause = true, nil
		return choreSize, true, t.do(chore)
	}
	if t.halted {
		return noWork, false, nil
	}
	l := t.readyTimeline()
	if l == nil {
		return noWork, t.drift(), nil
	}
	for _, s := range t.slow.scouts {
		s.advance(t)
	}
	t.active = l
	in, err := l.next()
	for _, stream := range l.awaitedBy {
		stream.stalled = false
	}
	if in == nil {
		return noWork, true, err
	}
	if ready, err := t.awaitCalls(in); !ready {
		return noWork, false, err
	}
	t.current, t.Step, t.moved, t.Cause = in, in.step, true, nil
	size, err = in.take(t)
	if err != nil {
		return size, false, err
	}
	t.current = nil
	return size, true, t.uncache()
}
