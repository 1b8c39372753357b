package task

import "errors"

// Run fires the timers that are due and processes queued input, earliest first, for
// as long as it is Ready and more returns true. More is told the bytes read and written so far.
func (t *Task) Run(more func(bytes int) bool) (err error) {
	c := t.ctx
	defer func() {
		err = withPanic(err, recover())
		if err != nil && c.Inputs.current != nil {
			err = &RecordError{Topic: c.Inputs.current.Topic, Partition: c.Partition, Offset: c.Inputs.current.offset(), Step: c.Failures.Step, Err: err}
		}
		c.Inputs.current, c.Calls.current, c.Cause = nil, nil, nil
		if c.Await == nil {
			t.EndCalls()
		}
	}()
	c.Time.turn, c.Time.present = (c.Time.turn+1)%len(c.Time.timelines), c.Time.Present()
	for bytes := -c.Outputs.written; !c.Inputs.isPaused(); {
		size, goOn, err := t.work()
		if err != nil || !goOn {
			return err
		}
		if size == noWork {
			continue
		}
		bytes += size
		if !more(bytes + c.Outputs.written) {
			break
		}
	}
	return nil
}

// noWork is the size of a round in which only time moved, or a timeline stalled.
const noWork = -1

// work fires one timer or takes one record, if it can, and returns its size.
func (t *Task) work() (size int, goOn bool, err error) {
	c := t.ctx
	if timer := c.Timers.due(); timer != nil {
		c.Inputs.moved, c.Cause = true, nil
		return timerSize, true, t.fire(timer)
	}
	if c.Inputs.halted {
		return noWork, false, nil
	}
	l := c.Time.readyTimeline()
	if l == nil {
		return noWork, c.Time.drift(), nil
	}
	for _, s := range c.Calls.prefetchers {
		s.advance()
	}
	c.Time.active = l
	in, err := l.next()
	for _, stream := range l.awaitedBy {
		stream.stalled = false
	}
	if in == nil {
		return noWork, true, err
	}
	if ready, err := c.Calls.awaitCalls(in, t.Alarm); !ready {
		return noWork, false, err
	}
	c.Inputs.enter(in)
	c.Inputs.moved, c.Cause = true, nil
	size, err = in.take(&c.Cause)
	if err != nil {
		return size, false, err
	}
	c.Inputs.current = nil
	return size, true, nil
}

func (t *Task) fire(timer Timer) error {
	c := t.ctx
	c.Failures.PanicFault = UserError
	err := Catch(timer.Fire)
	if err != nil && !errors.As(err, new(*KeyError)) {
		err = &KeyError{Step: c.Failures.Step, Key: "(none)", Err: err}
	}
	return err
}
