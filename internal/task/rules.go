package task

import (
	"fmt"
	"math"
	"time"
)

const (
	// noTimestamp is the time of a record that has none. It is written with that of its commit.
	noTimestamp = -1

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
	task          *Task
	topic         string
	before, after int64
}

// CheckFuture returns the check of times that are too far ahead for any of some outputs,
// or nil if there are none.
func (t *Task) CheckFuture(topics []string) *TimeCheck {
	if len(topics) == 0 {
		return nil
	}
	c := &TimeCheck{task: t, before: Never, after: Never}
	for _, topic := range topics {
		if bound := t.Rules[topic].After; bound.Setting != "" && bound.Millis < c.after {
			c.topic, c.after = topic, bound.Millis
		}
	}
	return c
}

func (t *Task) timeCheckOf(topic string) TimeCheck {
	c := *t.CheckFuture([]string{topic})
	if bound := t.Rules[topic].Before; bound.Setting != "" {
		c.topic, c.before = topic, bound.Millis-min(bound.Millis/10, commitLeeway)
	}
	return c
}

// Check returns the failure of a record with a time.
func (c *TimeCheck) Check(at int64) error {
	if ahead := at - c.task.wall; at >= 0 && at <= LatestTimestamp && ahead <= c.after && -ahead <= c.before {
		return nil
	}
	return Blame(UserError, c.refusal(at))
}

func (c *TimeCheck) refusal(at int64) error {
	now := c.task.wall
	if c.task.Now != nil {
		now = c.task.Now().UnixMilli() // the last Tick may be long ago
	}
	rules, date := c.task.Rules[c.topic], time.UnixMilli(at).UTC().Format(time.RFC3339Nano)
	bound, side := rules.After, "ahead"
	switch {
	case at == noTimestamp:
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

// Timestamp returns the time of a record that the client has read, in Unix milliseconds.
//
// The client multiplies them by a million, which overflows after the year 2262. That
// can be undone: a million is 64 times an odd number, which has an inverse modulo 2^64.
func Timestamp(read time.Time) int64 {
	const inverseOf15625 = 8723391485480952121
	if read.IsZero() {
		return noTimestamp // the oldest message format has none
	}
	return read.UnixNano() * inverseOf15625 >> 6
}
