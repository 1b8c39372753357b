package task

import "math"

// Event time works as follows.
//
// Each record of an input gets an Instant: the latest timestamp read from its partition
// so far. Instants never go back, so a record is behind its instant only if it was out of
// order in its own partition. What a task writes to a repartition carries its instant,
// and each commit ends with a watermark, in the same transaction.
//
// A task's inputs that meet form a timeline. It takes their records in the order of their
// instants, and stands at the least instant that may still come. It stops at each instant
// at which a chore falls due. So a task does what one thread would do with all partitions
// sorted together, whatever the backlog, the commit points and the crashes.
//
// A step's Watermark is its timeline's time, less what the steps before it may hold back.
// That is a function of the time alone, so a hold needs no message of its own.
//
// Only an input partition can be idle. It then follows the others of its WatermarkGroup,
// as an IdleWatch directs, so everything downstream simply takes the least.
//
// The alternative was to take rows as they come and pause the tasks that run ahead. That
// serves windows and joins, but not the steps whose results depend on order, and pausing
// across instances can deadlock with a join that waits for its table.

// NoTime is the time of a clock or a watermark that has not begun.
const NoTime = math.MinInt64

// Never is later than any time.
const Never = math.MaxInt64

// An Instant is a millisecond of event time and a phase within it. The phases order
// what shares a millisecond: a step sees a time one phase after each step before it that
// may release records then, and a partition that has been idle goes on in a later phase.
type Instant int64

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

	// dawn is what idle partitions follow while none has had a record with a time. It is no
	// time, but shows the steps downstream that all before it has passed.
	dawn Instant = -latestTime << phaseBits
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

// Time returns the instant's millisecond, or NoTime or Never.
func (i Instant) Time() int64 {
	switch {
	case i < dawn/2:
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

// An Order says how strictly a timeline keeps to the order of instants.
type Order int

// The orders.
const (
	// Untimed inputs feed no step that goes by time. They are merged by their timestamps.
	Untimed Order = iota

	// Eager waits only for the inputs that have a backlog. It serves the steps that give
	// the same results in any order, and keeps their state small.
	Eager

	// Strict waits for every input that is not idle.
	Strict
)

// A Timeline is a set of a sub-topology's inputs that are read in one order.
type Timeline struct {
	Order Order
	Group int // among the plan's WatermarkGroups, unless it is Untimed

	// Awaits lists the timelines of the tables that its records look up.
	Awaits []int

	// Gated says that it looks them up as time passes too, so its time must pass barriers as its records do.
	Gated bool

	// Sources are the user's topics that reach it through repartitions.
	Sources []string
}

// A WatermarkGroup is a set of the user's topics that share one event time.
type WatermarkGroup struct {
	Topics    []string
	IdleAfter int64 // milliseconds
	Drifts    bool  // a step follows the wall clock while they are quiet
}

// A TopicPartition names a partition.
type TopicPartition struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
}
