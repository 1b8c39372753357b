package runtime

import (
	"context"
	"errors"
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/internal/protocol"
	"github.com/weirstreams/weir/internal/task"
)

// barriers finds the ends of the tables that the tasks' streams wait for, in one request for
// all that have asked since the last.
type barriers struct {
	*env
	changes *changeWatch
	mu      sync.Mutex
	asked   []barrierRequest
	more    signal
}

type barrierRequest struct {
	*task.Barrier
	by *tableWait
}

func startBarriers(e *env, changes *changeWatch) *barriers {
	b := &barriers{env: e, changes: changes, more: newSignal()}
	e.background.Go(b.run)
	return b
}

func (b *barriers) add(requests ...barrierRequest) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.asked = append(b.asked, requests...)
	b.more.send()
}

func (b *barriers) take() (asked []barrierRequest) {
	b.mu.Lock()
	defer b.mu.Unlock()
	asked, b.asked = b.asked, nil
	return slices.DeleteFunc(asked, func(r barrierRequest) bool { return r.by.ctx.Err() != nil })
}

func (b *barriers) run() {
	for failures := 0; ; {
		select {
		case <-b.more:
		case <-b.alive.Done():
			return
		}
		left, err := b.answer(b.take())
		if len(left) == 0 {
			failures = 0
			continue
		}
		failures++
		if retry.Pause(b.alive, b.Log, "the end of a table", err, failures) == nil {
			b.add(left...)
		}
	}
}

// answer returns the requests for which it did not learn every end.
func (b *barriers) answer(asked []barrierRequest) (left []barrierRequest, err error) {
	if len(asked) == 0 {
		return nil, nil
	}
	wanted, allEnds := protocol.Offsets{}, map[string][]int64{}
	for _, r := range asked {
		maps.Copy(wanted, r.Ends)
		maps.Copy(allEnds, r.AllEnds)
	}
	for topic := range allEnds {
		for partition := range b.topics.Partitions[topic] {
			wanted[task.TopicPartition{Topic: topic, Partition: partition}] = 0
		}
	}
	if b.Plan.Change.Cut && b.changes.stage.Load().cutoffs == nil {
		return asked, errors.New("the cutoffs of the handover are not known yet")
	}
	ends, err := highWatermarks(b.env, maps.Keys(wanted))
	b.changes.cut(ends)
	for topic := range allEnds {
		allEnds[topic] = b.inOrder(topic, ends)
	}
	for _, r := range asked {
		whole := true
		for topic := range r.AllEnds {
			r.AllEnds[topic], whole = allEnds[topic], whole && allEnds[topic] != nil
		}
		for at := range r.Ends {
			end, found := ends[at]
			r.Ends[at], whole = end, whole && found
		}
		if whole {
			r.by.answered <- r.Barrier
			r.by.wake.send()
		} else {
			left = append(left, r)
		}
	}
	return left, err
}

// inOrder returns the ends of a topic's partitions, or nil if one is missing.
func (b *barriers) inOrder(topic string, ends protocol.Offsets) (all []int64) {
	for partition := range b.topics.Partitions[topic] {
		end, found := ends[task.TopicPartition{Topic: topic, Partition: partition}]
		if !found {
			return nil
		}
		all = append(all, end)
	}
	return all
}

// highWatermarks returns those that it could learn, and an error unless that is all.
func highWatermarks(e *env, of iter.Seq[task.TopicPartition]) (protocol.Offsets, error) {
	ctx, cancel := context.WithTimeout(e.alive, requestTimeout)
	defer cancel()
	partitions := map[string][]int32{}
	for at := range of {
		partitions[at.Topic] = append(partitions[at.Topic], at.Partition)
	}
	ends, err := kafka.ListPartitionOffsets(ctx, e.client, kafka.HighWatermark, partitions)
	return byPartition(ends), err
}

// A tableWait is one task's side of that. It has one request under way at a time.
type tableWait struct {
	barriers *barriers
	task     *task.Task
	ctx      context.Context
	wake     signal
	answered chan *task.Barrier

	asking bool
	since  time.Time // when it began to wait for a table, or last said so
	passed int64     // as the task counted then
}

// exchange hands the task the answer to its last request, and makes the next.
func (w *tableWait) exchange(inputEnd func(index int) int64) {
	select {
	case b := <-w.answered:
		w.task.AwaitBarrier(b)
		w.asking = false
	default:
	}
	if w.asking {
		return
	}
	if b := w.task.NewBarrier(inputEnd); b != nil {
		w.asking = true
		w.barriers.add(barrierRequest{b, w})
	}
}

// logLongWait is for a task that is about to wait. It returns when to call it again.
func (w *tableWait) logLongWait() <-chan time.Time {
	at, waits := w.task.AwaitedTable()
	switch {
	case !waits:
		w.since = time.Time{}
		return nil
	case w.since.IsZero() || w.passed != w.task.BarriersPassed():
		w.since, w.passed = time.Now(), w.task.BarriersPassed()
	case time.Since(w.since) >= inputTimeout:
		w.since = time.Now()
		w.barriers.Log.Warn("waiting", "for", "a table", "topic", at.Topic, "partition", at.Partition,
			"cause", "a stream's records need all that was written there before them; look for a backlog, an open transaction, or an instance or a broker that is down")
	}
	return time.After(time.Until(w.since.Add(inputTimeout)))
}
