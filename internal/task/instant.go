package task

import "math"

// NoTime is the time of a clock or a watermark that has not begun.
const NoTime = math.MinInt64

// Never is later than any time.
const Never = math.MaxInt64

// An Instant is a millisecond of event time and a phase within it. The phases order
// what shares a millisecond: a step sees a time one phase after each step before it that
// may release records then, and a partition that has been idle goes on in a later phase.
type Instant int64

// Time returns the instant's millisecond, or NoTime or Never.
func (i Instant) Time() int64 {
	switch {
	case i < beforeAnyRecord/2:
		return NoTime
	case i == lastInstant:
		return Never
	}
	return int64(i >> phaseBits)
}

// idle returns where a partition stands that is idle after a record. The phase is even, and
// that of a record which comes to it then is odd, so that the others are waited for again.
func (i Instant) idle() Instant { return (i | 1).plus(idlePhases - 1) }

func (i Instant) isIdle() bool { return i&lastPhase >= idlePhases && i&1 == 0 }

func (i Instant) plus(phases Instant) Instant { return Instant(Plus(int64(i), int64(phases))) }

// NoInstant is before all others.
const NoInstant Instant = math.MinInt64

const (
	lastInstant Instant = math.MaxInt64

	phaseBits = 20
	lastPhase = 1<<phaseBits - 1

	// idlePhases is how far an idle partition goes beyond the last record. It must
	// outnumber the steps in any chain.
	idlePhases = 128

	// recordPhase comes after all that falls due in its millisecond.
	recordPhase Instant = idlePhases / 4

	// AfterRecords is a phase by which a millisecond's records have been taken.
	AfterRecords Instant = idlePhases / 2

	// latestTime, in 2248, is the last that an Instant can tell from later ones.
	latestTime = 1<<(63-phaseBits) - 2

	// beforeAnyRecord is what idle partitions follow while none has had a record with a time. It is no
	// time, but shows the steps downstream that all before it has passed.
	beforeAnyRecord Instant = -latestTime << phaseBits
)

// InstantOf returns the first instant of a time.
func InstantOf(time int64) Instant {
	if time < -latestTime {
		return NoInstant
	}
	return Instant(min(time, latestTime) << phaseBits)
}

// recordInstant returns that of a record that is in order.
func recordInstant(time int64) Instant { return InstantOf(time).plus(recordPhase) }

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
