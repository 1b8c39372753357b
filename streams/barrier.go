package streams

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/internal/task"
)

// barriers finds the ends of the tables that the tasks' streams wait for, in one request for
// all that have asked since the last.
type barriers struct {
	mu    sync.Mutex
	asked []barrierRequest
	more  chan struct{}
}

type barrierRequest struct {
	*task.Barrier
	task *activeTask
}

// A barrierSlot is a task's one request at a time.
type barrierSlot struct {
	answered chan *task.Barrier

	// The task's own.
	asking  bool
	waiting time.Time // since when it has waited for a table, or last said so
	passed  int64     // as the engine counted then
}

// exchangeBarriers hands the engine the answer to its last request, and makes the next.
func (t *activeTask) exchangeBarriers() {
	select {
	case b := <-t.barrier.answered:
		t.engine.AwaitBarrier(b)
		t.barrier.asking = false
	default:
	}
	if t.barrier.asking {
		return
	}
	b := t.engine.NewBarrier(func(input int) int64 {
		return t.feeds[slices.IndexFunc(t.feeds, func(f *feed) bool { return f.index == input })].end.Load()
	})
	if b != nil {
		t.barrier.asking = true
		t.in.barriers.add(barrierRequest{b, t})
	}
}

// awaitTable is for a task that is about to rest. It logs a long wait, and returns when it would next.
func (t *activeTask) awaitTable() <-chan time.Time {
	at, waits := t.engine.AwaitedTable()
	switch {
	case !waits:
		t.barrier.waiting = time.Time{}
		return nil
	case t.barrier.waiting.IsZero() || t.barrier.passed != t.engine.BarriersPassed():
		t.barrier.waiting, t.barrier.passed = time.Now(), t.engine.BarriersPassed()
	case time.Since(t.barrier.waiting) >= inputPatience:
		t.barrier.waiting = time.Now()
		t.in.log.Warn("waiting", "for", "a table", "topic", at.Topic, "partition", at.Partition,
			"cause", "a stream's records need all that was written there before them; look for a backlog, an open transaction, or an instance or a broker that is down")
	}
	return time.After(time.Until(t.barrier.waiting.Add(inputPatience)))
}

func (b *barriers) add(requests ...barrierRequest) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.asked = append(b.asked, requests...)
	signal(b.more)
}

func (b *barriers) take() (asked []barrierRequest) {
	b.mu.Lock()
	defer b.mu.Unlock()
	asked, b.asked = b.asked, nil
	return slices.DeleteFunc(asked, func(r barrierRequest) bool { return r.task.ctx.Err() != nil })
}

func (in *instance) answerBarriers() {
	for failures := 0; ; {
		select {
		case <-in.barriers.more:
		case <-in.alive.Done():
			return
		}
		left, err := in.answer(in.barriers.take())
		if len(left) == 0 {
			failures = 0
			continue
		}
		failures++
		if retry.Pause(in.alive, in.log, "the end of a table", err, failures) == nil {
			in.barriers.add(left...)
		}
	}
}

// answer returns the requests for which it did not learn every end.
func (in *instance) answer(asked []barrierRequest) (left []barrierRequest, err error) {
	if len(asked) == 0 {
		return nil, nil
	}
	partitions, listed := map[string][]int32{}, map[task.TopicPartition]bool{}
	for _, r := range asked {
		for at := range r.Ends {
			if !listed[at] {
				partitions[at.Topic], listed[at] = append(partitions[at.Topic], at.Partition), true
			}
		}
	}
	ctx, cancel := context.WithTimeout(in.alive, auditEvery)
	defer cancel()
	ends := map[task.TopicPartition]int64{}
	err = kafka.HighWatermarks(ctx, in.client, partitions, func(topic string, partition int32, end int64) {
		ends[task.TopicPartition{Topic: topic, Partition: partition}] = end
	})
	for _, r := range asked {
		whole := true
		for at := range r.Ends {
			end, found := ends[at]
			r.Ends[at], whole = end, whole && found
		}
		if whole {
			r.task.barrier.answered <- r.Barrier
			signal(r.task.wake)
		} else {
			left = append(left, r)
		}
	}
	return left, err
}
