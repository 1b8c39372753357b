package task

import "slices"

// An InputTime is an input's event time, in a checkpoint.
type InputTime struct {
	Now    Instant `json:"now"` // of its timeline
	Active bool    `json:"active,omitempty"`

	// Of one of the user's topics.
	Next  Instant `json:"next,omitempty"`
	Last  Instant `json:"last,omitempty"`
	Ahead []int64 `json:"ahead,omitempty"`

	Channels []ChannelPosition `json:"channels,omitempty"` // of a repartition topic
}

func (in *input) time() (saved InputTime, timed bool) {
	saved = InputTime{Now: NoInstant}
	if in.timeline.Order != Untimed {
		saved.Now = in.timeline.now
		saved.Active = in.timeline == in.timeline.task.active
	}
	switch {
	case in.merger != nil:
		saved.Channels = in.merger.positions()
	case in.source != nil:
		saved.Next, saved.Last, saved.Ahead = in.source.next, in.source.last, slices.Clone(in.source.ahead)
	default:
		return saved, false
	}
	return saved, true
}

// Last returns the instant of the last record that was taken from one of the user's topics.
func (c Checkpoint) Last(topic string) Instant {
	saved, timed := c.Times[topic]
	if !timed || len(saved.Channels) > 0 {
		return NoInstant
	}
	return saved.Last
}
