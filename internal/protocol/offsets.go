package protocol

import (
	"strconv"
	"strings"

	"github.com/weirstreams/weir/internal/task"
)

// Offsets has one for each of some partitions.
type Offsets map[task.TopicPartition]int64

// purgeBelow returns the repartition records that a committed checkpoint is done with.
func purgeBelow(id TaskID, committed task.Checkpoint) Purge {
	below := Offsets{}
	for topic, offset := range committed.Offsets {
		if id.Sub.ReadsRepartition(topic) && offset > 0 {
			below[id.In(topic)] = offset
		}
	}
	return Purge{below}
}

// A GroupOffset is one that the consumer group has committed. Weir's own have the metadata
// "weir:OFFSET", and for a source of event time "weir:OFFSET@INSTANT", with the instant of
// its last record.
type GroupOffset struct {
	Offset   int64
	Metadata string
}

func groupOffsetOf(c *task.Checkpoint, topic string) GroupOffset {
	o := GroupOffset{Offset: c.Offsets[topic]}
	o.Metadata = o.signature()
	if last := c.Last(topic); last != task.NoInstant {
		o.Metadata += "@" + strconv.FormatInt(int64(last), 10)
	}
	return o
}

func (o GroupOffset) signature() string { return "weir:" + strconv.FormatInt(o.Offset, 10) }

// setByHand reports whether an operator committed the offset, and not weir.
func (o GroupOffset) setByHand() bool {
	signature, _, _ := strings.Cut(o.Metadata, "@")
	return signature != o.signature()
}

// Reading returns how a source of event time stands, given its partition's end.
func (o GroupOffset) Reading(end int64) task.SourceReading {
	r := task.SourceReading{End: end, Offset: o.Offset, Last: task.NoInstant}
	_, text, _ := strings.Cut(o.Metadata, "@")
	if instant, err := strconv.ParseInt(text, 10, 64); err == nil {
		r.Last = task.Instant(instant)
	}
	return r
}
