package task

import (
	"fmt"
	"math"
	"time"

	"github.com/weirstreams/weir/state"
)

const (
	// NoTimestamp is the time of a record that has none. It is written with that of its commit.
	NoTimestamp = -1

	// LatestTimestamp is in 2262. The client counts in nanoseconds, and would write any
	// later time as another.
	LatestTimestamp = math.MaxInt64 / int64(time.Millisecond)

	// commitLeeway is for the time that passes between a record's check and the broker's.
	commitLeeway = int64(time.Minute / time.Millisecond)

	goOnAfterUserError = "set Config.OnFailure.UserError to go on without it"
)

// TopicRules are the settings, other than its size limit, by which a topic refuses a
// record. A broker refuses a whole commit for one such record, so the task must first.
type TopicRules struct {
	Before, After TimeBound
	Compacted     bool // every record needs a key
}

// A TimeBound is how far from the broker's clock a timestamp may be. The zero value is no bound.
type TimeBound struct {
	Setting string
	Millis  int64
}

// A TimeCheck refuses the times that some outputs would.
type TimeCheck struct {
	outputs       *Outputs
	topic         string
	before, after int64
}

// Check returns the failure of a record with a time.
func (c *TimeCheck) Check(at int64) error {
	if ahead := at - c.outputs.timers.wall; at >= 0 && at <= LatestTimestamp && ahead <= c.after && -ahead <= c.before {
		return nil
	}
	return Blame(UserError, c.refusal(at))
}

func (c *TimeCheck) refusal(at int64) error {
	now := c.outputs.timers.wall
	if c.outputs.now != nil {
		now = c.outputs.now().UnixMilli() // the last Tick may be long ago
	}
	rules, date := c.outputs.rules[c.topic], time.UnixMilli(at).UTC().Format(time.RFC3339Nano)
	bound, side := rules.After, "ahead"
	switch {
	case at == NoTimestamp:
		return nil
	case at < 0 || at > LatestTimestamp:
		return fmt.Errorf("the record's time is %s, and an output takes only times from 1970 to April 2262; %s", date, goOnAfterUserError)
	case now-at > c.before:
		bound, side = rules.Before, "back"
	case at-now <= c.after:
		return nil
	}
	return fmt.Errorf("the record's time is %s, too far %s for topic %q, whose %s is %d; raise that and start again, or %s",
		date, side, c.topic, bound.Setting, bound.Millis, goOnAfterUserError)
}

func needsKey(topic string) error {
	return Blame(UserError, fmt.Errorf("the record has no key, and topic %q is compacted; %s", topic, goOnAfterUserError))
}

// keyOverhead is the most that a step adds to a key when it stores it: tags, lengths,
// a window, a time and a serial number.
const keyOverhead = 64

const goOnAfterOversized = "set Config.OnFailure.Oversized to go on without it"

// A KeyCheck refuses the keys that some stores could not hold. A store itself finds that
// out only at the seal, when it is no longer one record's fault.
type KeyCheck struct {
	outputs   *Outputs
	changelog string // the one that sets the limit
	longest   int
}

// Check returns the failure of a record whose key takes that many bytes.
func (c *KeyCheck) Check(size int) error {
	if size <= c.longest {
		return nil
	}
	return c.refusal(size)
}

func (c *KeyCheck) refusal(size int) error {
	if size > longestKey() {
		return neverStored(size)
	}
	limit := c.outputs.limits[c.changelog]
	return Blame(Oversized, fmt.Errorf("a key of %d bytes is too long to store in topic %q, whose max.message.bytes is %d; raise that to %d or more and start again, or %s",
		size, c.changelog, limit, limit+size-c.longest, goOnAfterOversized))
}

func longestKey() int { return state.LongestKey(math.MaxInt) - keyOverhead }

func neverStored(size int) error {
	return Blame(Oversized, fmt.Errorf("a key of %d bytes is too long to store, as %d is the most; %s", size, longestKey(), goOnAfterOversized))
}
