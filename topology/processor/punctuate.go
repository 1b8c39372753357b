package processor

import (
	"fmt"
	"time"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/operator/process"
	"github.com/weirstreams/weir/internal/plan"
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
			process.Schedule(context.current(), interval.Milliseconds(), by == WallClock, by.String(), func(now time.Time) error { return f(context.(C), now) })
			return nil
		},
	}.option("Every")
}
