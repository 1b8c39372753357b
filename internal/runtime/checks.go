package runtime

import (
	"context"
	"time"

	"github.com/weirstreams/weir/internal/kafka/meta"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/internal/task"
)

// checksEvery is also how long the instance's own tasks have, before Kafka is asked.
const checksEvery = 20 * time.Millisecond

// A checkWatch follows the checkpoints for as long as a lookup waits for another task to check
// its partition of the table. They say how far that has come, and how it has found the keys placed.
type checkWatch struct {
	*env
	meta   meta.Follower
	wanted signal
}

func startCheckWatch(e *env) {
	w := &checkWatch{env: e, meta: e.follower(e.AppID), wanted: newSignal()}
	e.checked.Wanted = w.wanted.send
	e.background.Go(w.run)
}

func (w *checkWatch) run() {
	for {
		select {
		case <-w.wanted:
		case <-w.alive.Done():
			return
		}
		for retry.Sleep(w.alive, checksEvery) == nil && len(w.checked.Awaited()) > 0 {
			if err := retry.Kafka(w.poll()); err != nil {
				w.followFailed(err)
				_ = retry.Sleep(w.alive, followEvery) // which the loop sees end
			}
		}
	}
}

func (w *checkWatch) poll() error {
	ctx, cancel := context.WithTimeout(w.alive, requestTimeout)
	defer cancel()
	contents, err := w.meta.Follow(ctx)
	if err != nil {
		return retry.Later(err)
	}
	checkpoints, err := w.meta.Checkpoints()
	if err == nil {
		err = w.checkVersion(contents.Manifest) // a later one's tasks take misplaced rows
	}
	if err == nil {
		err = w.Plan.CheckPlacements(&w.placements, checkpoints.Placed)
	}
	if err != nil {
		return err
	}
	topics := map[string]bool{}
	for at := range w.checked.Awaited() {
		topics[at.Topic] = true
	}
	for topic := range topics {
		for partition := range w.topics.Partitions[topic] {
			at := task.TopicPartition{Topic: topic, Partition: partition}
			if c := checkpoints.Input(at); c != nil {
				w.checked.Reach(at, c.Offsets[topic])
			}
		}
	}
	return nil
}
