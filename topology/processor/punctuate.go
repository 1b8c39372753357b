package processor

import (
	"fmt"
	"slices"
	"time"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/topology"
)

// A Clock is the time that a timer or a punctuation goes by.
type Clock int

const (
	// StreamTime is event time, as far as the processor's watermark has come. A replay
	// of the input gives the same results.
	StreamTime Clock = iota + 1

	// WallClock is the time of day. It moves with no input.
	WallClock
)

// String names the clock.
func (c Clock) String() string {
	switch c {
	case StreamTime:
		return "stream time"
	case WallClock:
		return "wall clock"
	}
	return fmt.Sprintf("Clock(%d)", int(c))
}

func (c Clock) check(b *plan.Builder, n *plan.Node) {
	if c != StreamTime && c != WallClock {
		b.Errorf(n, "the clock is %v; give processor.StreamTime or processor.WallClock", c)
	}
}

// Every calls f, in each partition, when the clock reaches a multiple of the interval
// since the Unix epoch. By the wall clock that is once, however many were passed, and
// with the clock's time. By stream time it is at the end of each interval in which the
// processor had a record, before any later one, and with that multiple; and on
// from there while [topology.AdvanceWhenIdle] moves the time.
//
// The time of the last call is committed, so a restart neither repeats a call nor
// loses one. All that one call does goes into one transaction; for work on very many
// keys, give each a [Timer].
//
// C is the context that the processor's own function takes.
func Every[C Scope](interval time.Duration, by Clock, f func(c C, now time.Time) error) topology.Option {
	return part{
		by: by,
		check: func(b *plan.Builder, n *plan.Node, context Scope) {
			operator.Millis(b, n, "the interval of Every", interval, time.Millisecond)
			by.check(b, n)
			checkCallback[C](b, n, "Every", f != nil, context)
		},
		wire: func(context Scope, _ *plan.Scope) error {
			schedule(context.current(), interval.Milliseconds(), by, func(now time.Time) error { return f(context.(C), now) })
			return nil
		},
	}.option("Every")
}

// A punctuation is the chore that Every adds.
type punctuation struct {
	*call
	interval int64
	by       Clock
	last     *task.Clock // the time of the last call; a clock, so as to need no store
	owed     *task.Clock // by stream time, the end of the last interval that had a record
	name     string
	f        func(time.Time) error
}

func schedule(c *call, interval int64, by Clock, f func(time.Time) error) {
	// It is known by its settings and not by its place, so that others may come and go.
	name := fmt.Sprintf("%s every %d ms of %v", c.scope.Name, interval, by)
	for slices.ContainsFunc(c.punctuations, func(p *punctuation) bool { return p.name == name }) {
		name += " again"
	}
	t := c.scope.Task
	p := &punctuation{call: c, interval: interval, by: by, name: name, f: f, last: t.EventClock(name), owed: t.Clock(name + ", owed")}
	if by == StreamTime && p.owed.Now() == task.NoTime {
		p.owed.Observe(p.after(p.last.Now())) // a checkpoint of format 1 has only the last call
	}
	c.punctuations = append(c.punctuations, p)
	t.Schedule(p)
}

// saw goes by the watermark, which a record that was held back may be ahead of.
func (p *punctuation) saw(time int64) {
	if p.by != StreamTime {
		return
	}
	now := p.clock.Now()
	if now == task.NoTime {
		now = min(time, p.scope.Task.Present())
	}
	p.owed.Observe(p.after(now))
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
	switch owed := p.owed.Now(); {
	case p.by == WallClock:
		return p.after(p.last.Now())
	case owed <= p.last.Now() && p.watermark.Drifts():
		return p.after(task.Plus(p.clock.Now(), -p.interval))
	default:
		return owed
	}
}

func (p *punctuation) Due() bool {
	next := p.next()
	if p.by == WallClock {
		return p.scope.Task.Wall() > p.last.Now() && p.scope.Task.Wall() >= next
	}
	return next > p.last.Now() && p.clock.Now() >= next
}

func (p *punctuation) Alarm() int64 {
	if p.by == WallClock {
		return p.next()
	}
	return task.Never
}

func (p *punctuation) Do() error {
	now, first := p.next(), p.last.Now() == task.NoTime
	if p.by == WallClock {
		now = p.scope.Task.Wall()
	}
	p.last.Observe(now)
	if first && p.by == WallClock {
		return nil // this only commits the time to count from
	}
	if err := p.restoreKey(nil); err != nil {
		return err
	}
	return p.runDue(nil, "punctuation", p.by, now, func() error { return p.f(time.UnixMilli(now)) })
}
