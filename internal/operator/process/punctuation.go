package process

import (
	"fmt"
	"slices"
	"time"

	"github.com/weirstreams/weir/internal/task"
)

// A punctuation is the timer that Every adds.
type punctuation struct {
	*Call
	interval int64
	wall     bool        // it goes by the wall clock, and not by stream time
	last     *task.Clock // the time of the last call; a clock, so as to need no store
	dueAt    *task.Clock // by stream time, the end of the last interval that had a record
	name     string
	f        func(time.Time) error
}

// saw goes by the watermark, which a record that was held back may be ahead of.
func (p *punctuation) saw(time int64) {
	if p.wall {
		return
	}
	now := p.Clock.Now()
	if now == task.NoTime {
		now = min(time, p.Scope.Task.Time.Present())
	}
	p.dueAt.Observe(p.after(now))
}

// after returns the first multiple of the interval after a time.
func (p *punctuation) after(time int64) int64 {
	past := time % p.interval
	if past < 0 {
		past += p.interval
	}
	return task.Plus(time, p.interval-past)
}

// next returns when it is to be called.
func (p *punctuation) next() int64 {
	switch due := p.dueAt.Now(); {
	case p.wall:
		return p.after(p.last.Now())
	case due <= p.last.Now() && p.watermark.Drifts():
		return p.after(task.Plus(p.Clock.Now(), -p.interval))
	default:
		return due
	}
}

func (p *punctuation) Due() bool {
	next := p.next()
	if p.wall {
		return p.Scope.Task.Timers.Wall() > p.last.Now() && p.Scope.Task.Timers.Wall() >= next
	}
	return next > p.last.Now() && p.Clock.Now() >= next
}

func (p *punctuation) Alarm() int64 {
	if p.wall {
		return p.next()
	}
	return task.Never
}

func (p *punctuation) Fire() error {
	now, first := p.next(), p.last.Now() == task.NoTime
	if p.wall {
		now = p.Scope.Task.Timers.Wall()
	}
	p.last.Observe(now)
	if first && p.wall {
		return nil // this only commits the time to count from
	}
	if err := p.restoreKey(nil); err != nil {
		return err
	}
	return p.runDue(nil, "punctuation", p.wall, now, func() error { return p.f(time.UnixMilli(now)) })
}

// Schedule has f called at intervals of a clock, whose name goes into the checkpoint.
func Schedule(c *Call, interval int64, wall bool, clock string, f func(time.Time) error) {
	// It is known by its settings and not by its place, so that others may come and go.
	name := fmt.Sprintf("%s every %d ms of %s", c.Scope.Name, interval, clock)
	for slices.ContainsFunc(c.punctuations, func(p *punctuation) bool { return p.name == name }) {
		name += " again"
	}
	t := c.Scope.Task
	p := &punctuation{Call: c, interval: interval, wall: wall, name: name, f: f, last: t.Time.EventClock(name), dueAt: t.Time.Clock(name + ", owed")}
	if !wall && p.dueAt.Now() == task.NoTime {
		p.dueAt.Observe(p.after(p.last.Now())) // a checkpoint of format 1 has only the last call
	}
	c.punctuations = append(c.punctuations, p)
	t.Timers.Schedule(p)
}
