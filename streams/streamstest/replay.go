package streamstest

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/streams/admin"
)

// Replay commits what was sent, and then gives the topology its dead letters again, as
// [admin.Client.Replay] does for an app. A test calls it after a Restart with the fixed release.
func (d *Driver) Replay(undecided admin.UndecidedAction) (admin.ReplayCounts, error) {
	var counts admin.ReplayCounts
	if d.deadLetters == "" {
		return counts, errors.New("streamstest: there are no dead letters to replay; give Config.OnFailure the action DeadLetter")
	}
	if _, err := undecided.MarshalText(); err != nil {
		return counts, fmt.Errorf("streamstest: %w", err)
	}
	if err := d.Commit(); err != nil {
		return counts, err
	}
	d.starts++
	d.replay = &task.ReplayRequest{
		ID: strconv.FormatUint(d.starts, 10), Letters: task.LetterTopic{Name: d.deadLetters}, Undecided: task.UndecidedAction(undecided),
		Ends: map[int32]int64{}, Inputs: map[string][]int32{},
	}
	for partition, letters := range d.topic(d.deadLetters).partitions {
		d.replay.Ends[int32(partition)] = int64(len(letters))
	}
	for _, t := range d.tasks {
		for _, in := range t.sub.InputsAt(t.partition, d.counts) {
			d.replay.Inputs[in.Topic] = append(d.replay.Inputs[in.Topic], t.partition)
		}
		t.resumeReplay()
	}
	err := d.Commit()
	for _, t := range d.tasks {
		for _, p := range d.checkpoints[t.name()].Replays {
			if p.Request == d.replay.ID {
				counts = counts.Plus(admin.ReplayCounts(p.ReplayCounts))
			}
		}
	}
	return counts, err
}

// resumeReplay has the task work on the latest request, unless it is done with that.
func (t *activeTask) resumeReplay() {
	d := t.driver
	if d.replay == nil || !t.NeedsReplay(d.replay) {
		return
	}
	env := task.ReplayEnv{RoundSize: 1 << 16, Read: func(at task.TopicPartition, from, end int64) (<-chan task.ReplayBatch, func()) {
		batches := make(chan task.ReplayBatch, 1)
		batches <- task.ReplayBatch{Records: d.topic(at.Topic).partitions[at.Partition][from:end], Last: true}
		return batches, func() {}
	}}
	if d.chance(2) {
		env.RoundSize = 2
	}
	t.BeginReplay(d.replay, env)
}
