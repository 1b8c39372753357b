package processor

import (
	"fmt"
	"slices"
	"time"

	"github.com/weirstreams/weir/internal/engine"
	"github.com/weirstreams/weir/internal/flow"
	"github.com/weirstreams/weir/internal/graph"
	"github.com/weirstreams/weir/topology"
)

// A Clock is the time that a timer or a punctuation goes by.
type Clock int

const (
	// StreamTime is the latest event time that the processor has seen in its
	// partition. A replay of the input gives the same results.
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

func (c Clock) check(b *graph.Builder, n *graph.Node) {
	if c != StreamTime && c != WallClock {
		b.Errorf(n, "the clock is %v; give processor.StreamTime or processor.WallClock", c)
	}
}

// Every calls f, in each partition, when the clock reaches a multiple of the interval
// since the Unix epoch: once, however many were passed, and with the clock's time.
// By stream time that is after the record that moved it, and also after the first.
//
// The time of the last call is committed, so a restart neither repeats a call nor
// loses one. All that one call does goes into one transaction; for work on very many
// keys, give each a [Timer].
//
// C is the context that the processor's own function takes.
func Every[C Scope](interval time.Duration, by Clock, f func(c C, now time.Time) error) topology.Option {
	return part{
		check: func(b *graph.Builder, n *graph.Node, context Scope) {
			flow.Millis(b, n, "the interval of Every", interval, time.Millisecond)
			by.check(b, n)
			checkCallback[C](b, n, "Every", f != nil, context)
		},
		wire: func(context Scope, _ *graph.Scope) error {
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
	last     *engine.Clock // the time of the last call; a clock, so as to need no store
	f        func(time.Time) error
}

func schedule(c *call, interval int64, by Clock, f func(time.Time) error) {
	// It is known by its settings and not by its place, so that others may come and go.
	name := fmt.Sprintf("%s every %d ms of %v", c.scope.Name, interval, by)
	for slices.Contains(c.punctuations, name) {
		name += " again"
	}
	c.punctuations = append(c.punctuations, name)
	c.scope.Task.Schedule(&punctuation{call: c, interval: interval, by: by, f: f, last: c.scope.Task.Clock(name, engine.ClockRules{})})
}

func (p *punctuation) now() int64 {
	if p.by == WallClock {
		return p.scope.Task.Wall()
	}
	return p.clock.Now()
}

// next returns the first multiple of the interval after the last call.
func (p *punctuation) next() int64 {
	last := p.last.Now()
	past := last % p.interval
	if past < 0 {
		past += p.interval
	}
	return engine.Plus(last, p.interval-past)
}

func (p *punctuation) Due() bool { return p.now() > p.last.Now() && p.now() >= p.next() }

func (p *punctuation) Alarm() int64 {
	if p.by == WallClock {
		return p.next()
	}
	return engine.Never
}

func (p *punctuation) Do() error {
	now, first := p.now(), p.last.Now() == engine.NoTime
	if p.last.Observe(now); first && p.by == WallClock {
		return nil // this only commits the time to count from
	}
	if err := p.restoreKey(nil); err != nil {
		return err
	}
	return p.runDue(nil, "punctuation", now, func() error { return p.f(time.UnixMilli(now)) })
}
