package task

import (
	"fmt"
	"math"

	"github.com/weirstreams/weir/state"
)

// keyOverhead is the most that a step adds to a key when it stores it: tags, lengths,
// a window, a time and a serial number.
const keyOverhead = 64

const goOnAfterOversized = "set Config.OnFailure.Oversized to go on without it"

// A KeyCheck refuses the keys that some stores could not hold. A store itself finds that
// out only at the seal, when it is no longer one record's fault.
type KeyCheck struct {
	task      *Task
	changelog string // the one that sets the limit
	longest   int
}

// CheckKeys returns the check for the stores that have these changelogs.
func (t *Task) CheckKeys(changelogs []string) *KeyCheck {
	c := &KeyCheck{task: t, longest: math.MaxInt}
	for _, topic := range changelogs {
		if longest := state.LongestKey(t.limit(topic)) - keyOverhead; longest < c.longest {
			c.changelog, c.longest = topic, longest
		}
	}
	return c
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
	limit := c.task.Limits[c.changelog]
	return Blame(Oversized, fmt.Errorf("a key of %d bytes is too long to store in topic %q, whose max.message.bytes is %d; raise that to %d or more and start again, or %s",
		size, c.changelog, limit, limit+size-c.longest, goOnAfterOversized))
}

func longestKey() int { return state.LongestKey(math.MaxInt) - keyOverhead }

func neverStored(size int) error {
	return Blame(Oversized, fmt.Errorf("a key of %d bytes is too long to store, as %d is the most; %s", size, longestKey(), goOnAfterOversized))
}
