package streamstest

import (
	"time"

	"github.com/weirstreams/weir/internal/task"
)

// eventTime plays the part of an app's watch for idle partitions.
type eventTime struct {
	watch     *task.IdleWatch
	now       int64     // of the watch, for which each look takes as long as a partition needs to be idle
	advanced  int64     // by AdvanceStreamTime
	lastInput time.Time // by the driver's wall clock
}

// AdvanceStreamTime commits what was sent, moves the event time of every input partition
// that is not held up to a time, as a record of that time would, and commits what falls due
// by it. Send then dates its records from that time on.
func (d *Driver) AdvanceStreamTime(to time.Time) error {
	if err := d.Commit(); err != nil {
		return err
	}
	d.clock, d.time.advanced = max(d.clock, to.UnixMilli()), max(d.time.advanced, to.UnixMilli())
	return d.Commit()
}

func (d *Driver) end(at task.TopicPartition) int64 {
	return int64(len(d.topic(at.Topic).partitions[at.Partition]))
}

// passTime tells the tasks how their sources stand, a little later.
func (d *Driver) passTime() {
	if !d.plan.GoesByTime() {
		return
	}
	readings := map[task.TopicPartition]task.SourceReading{}
	for _, t := range d.tasks {
		committed := d.checkpoints[t.name()]
		for _, in := range t.sub.InputsAt(t.partition, d.partitions) {
			at := task.TopicPartition{Topic: in.Topic, Partition: t.partition}
			readings[at] = task.SourceReading{End: d.end(at), Offset: committed.Offsets[in.Topic], Last: committed.Last(in.Topic)}
		}
	}
	d.time.now += task.IdleAfter
	sources := d.time.watch.Add(d.time.now, d.time.now, d.partitions, func(at task.TopicPartition) task.SourceReading { return readings[at] })
	for at, state := range sources.Partitions {
		if d.held[at] {
			state.Watched, state.Idle = false, false
			sources.Partitions[at] = state
		}
	}
	for i := range sources.Groups {
		group := &sources.Groups[i]
		group.Lead = max(group.Lead, task.InstantOf(d.time.advanced))
		if group.Quiet > 0 {
			group.Quiet = d.wall.Sub(d.time.lastInput).Milliseconds()
		}
	}
	for _, t := range d.tasks {
		t.Observe(sources)
	}
}
