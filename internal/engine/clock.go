package engine

import "math"

// NoTime is the time of a clock that has seen no record.
const NoTime = math.MinInt64

// driftStep is how often an idle clock moves, in milliseconds.
const driftStep = 100

// ClockRules are a user's choices for a clock, in milliseconds. 0 is none.
type ClockRules struct {
	MaxJump   int64 // the furthest that one record may move it
	IdleAfter int64 // with no input for so long, it follows the wall clock
}

// A Clock is one step's stream time: the latest event time that the step has
// seen. It is committed with the checkpoint, so it survives a restart.
type Clock struct {
	task  *Task
	name  string
	rules ClockRules
	now   int64

	drifted int64 // the wall time up to which it has counted idleness
}

// Clock returns the clock with a name that is the step's own.
func (t *Task) Clock(name string, rules ClockRules) *Clock {
	c := &Clock{task: t, name: name, rules: rules, now: NoTime}
	if now, ok := t.checkpoint.Clocks[name]; ok {
		c.now = now
	}
	t.clocks = append(t.clocks, c)
	return c
}

// Now returns the time, or NoTime.
func (c *Clock) Now() int64 { return c.now }

// Ago returns the time less a span, or NoTime.
func (c *Clock) Ago(span int64) int64 { return Plus(c.now, -span) }

// Observe moves the clock towards a record's time.
func (c *Clock) Observe(time int64) {
	before := c.now
	if time <= before {
		return
	}
	if c.now = time; c.rules.MaxJump > 0 && before != NoTime {
		c.now = min(time, Plus(before, c.rules.MaxJump))
	}
	if c.task.undoable {
		c.task.OnUndo(func() error {
			c.now = before
			return nil
		})
	}
}

// drift does not make the task dirty. If nothing falls due, nothing that is
// committed depends on it.
func (c *Clock) drift(idleSince, wall int64) {
	if c.rules.IdleAfter > 0 && wall-idleSince >= c.rules.IdleAfter {
		c.now, c.drifted = Plus(c.now, wall-max(idleSince, c.drifted)), wall
	}
}

func (c *Clock) alarm() int64 {
	if c.rules.IdleAfter == 0 || c.now == NoTime {
		return Never
	}
	return max(c.task.busyAt+c.rules.IdleAfter, c.task.wall+driftStep)
}

func (t *Task) recordClocks() {
	for _, c := range t.clocks {
		if t.checkpoint.Clocks == nil {
			t.checkpoint.Clocks = map[string]int64{}
		}
		if c.now != NoTime {
			t.checkpoint.Clocks[c.name] = c.now
		}
	}
}

// Plus adds a span to a time. NoTime and Never stay as they are, and a sum beyond
// either is that one.
func Plus(time, span int64) int64 {
	switch sum := time + span; {
	case time == NoTime || span < 0 && sum > time:
		return NoTime
	case time == Never || span > 0 && sum < time:
		return Never
	default:
		return sum
	}
}
