package task

// A Clock is a time that a step keeps for itself, and that only moves forward. It is
// committed with the checkpoint, so it survives a restart.
type Clock struct {
	task *Task
	name string
	now  int64
}

// Clock returns the clock with a name that is the step's own.
func (t *Task) Clock(name string) *Clock {
	c := &Clock{task: t, name: name, now: t.savedClock(name)}
	t.clocks = append(t.clocks, c)
	return c
}

func (t *Task) savedClock(name string) int64 {
	saved, ok := t.checkpoint.Clocks[name]
	if !ok {
		return NoTime
	}
	return saved
}

// EventClock is Clock for an event time.
func (t *Task) EventClock(name string) *Clock {
	c := t.Clock(name)
	c.now = t.savedEventTime(name)
	return c
}

// savedEventTime brings back to the present a time of format 1, which a record from the future could move.
func (t *Task) savedEventTime(name string) int64 {
	const minute = 60_000
	saved := t.savedClock(name)
	if t.checkpoint.Times == nil && saved > Plus(t.Present(), minute) {
		return t.Present()
	}
	return saved
}

// Now returns the time, or NoTime.
func (c *Clock) Now() int64 { return c.now }

// Observe moves the clock up to a time.
func (c *Clock) Observe(time int64) {
	before := c.now
	if time <= before {
		return
	}
	c.now = time
	if c.task.undoable {
		c.task.OnUndo(func() error {
			c.now = before
			return nil
		})
	}
}

func (t *Task) recordClocks() {
	record := func(name string, now int64) {
		if now == NoTime || now == Never {
			return
		}
		if t.checkpoint.Clocks == nil {
			t.checkpoint.Clocks = map[string]int64{}
		}
		t.checkpoint.Clocks[name] = now
	}
	for _, c := range t.clocks {
		record(c.name, c.now)
	}
	for _, w := range t.watermarks {
		record(w.Step, w.now)
	}
}
