package task

import "slices"

// A Cutoff is as far as a task may go in a partition of one of the user's topics. One generation
// of an app hands its stream outputs to the next at the same cutoffs, where both have given all
// that follows from the records before them and nothing else. Time stands still there too, or
// one could close a window that the other has not.
type Cutoff struct {
	Offset  int64
	Instant Instant
}

// Cutoff returns where the task stood in one of the user's topics.
func (c *Checkpoint) Cutoff(topic string) Cutoff {
	cutoff := Cutoff{c.Offsets[topic], NoInstant}
	if saved, timed := c.Times[topic]; timed {
		cutoff.Instant = max(saved.Next, saved.Now)
	}
	return cutoff
}

// MoveCutoffs lets the task go on to later ones. An input that has none yet stays where it is.
func (t *Task) MoveCutoffs(to map[TopicPartition]Cutoff) {
	for _, in := range t.ctx.Inputs.all {
		next, given := to[TopicPartition{in.Topic, t.ctx.Partition}]
		if given && in.cutoff != nil && next != *in.cutoff && next.Offset >= in.cutoff.Offset {
			*in.cutoff, in.timeline.stalled = next, false
		}
	}
}

func (in *input) atCutoff() bool {
	return in.cutoff != nil && (in.next >= in.cutoff.Offset || len(in.queue) > 0 && in.head().Offset >= in.cutoff.Offset)
}

func (s *Inputs) allAtCutoff() bool {
	return !slices.ContainsFunc(s.all, func(in *input) bool { return in.cutoff != nil && !in.atCutoff() })
}

func (in *input) peekCutoff() nextRecord {
	if in.source == nil {
		return nextRecord{at: lastInstant}
	}
	s := in.source
	s.next = max(s.next, in.cutoff.Instant, in.leader())
	if in.timeline.Order != Strict || s.next == NoInstant || slices.ContainsFunc(in.timeline.inputs, (*input).belowCutoff) {
		return nextRecord{at: lastInstant, floor: s.next}
	}
	return nextRecord{at: s.next.plus(1), floor: s.next}
}

// belowCutoff reports whether the input has records that the other generation has taken. Those wait for no other.
func (in *input) belowCutoff() bool { return in.cutoff != nil && !in.atCutoff() }

// standsStill reports whether only its cutoff may move the input's time. That of topics which
// only feed tables closes nothing, and the streams that look those up wait for it.
func (in *input) standsStill() bool {
	sources := in.timeline.time.sources
	return in.stages.change.Cut && (sources == nil || !sources.Groups[in.timeline.Group].TablesOnly)
}
