package runtime

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weirstreams/weir/internal/protocol"
	"github.com/weirstreams/weir/internal/task"
)

const (
	// The sources are polled often while records flow, and seldom at rest.
	sourcesEvery       = 100 * time.Millisecond
	sourcesEveryAtRest = 500 * time.Millisecond

	// A longer gap between two polls may hide an outage, which is not idleness.
	longestPollGap = 1500 * time.Millisecond
)

// A sourceWatch tells the tasks how all the partitions stand that share their event time.
// Other instances' progress comes from the group's offsets, so it is always committed.
type sourceWatch struct {
	*env
	changes *changeWatch
	latest  atomic.Pointer[task.Sources]
	active  signal // a task has had input

	// These belong to its goroutine.
	partitions []task.TopicPartition
	watch      *task.IdleWatch
	offsets    map[task.TopicPartition]protocol.GroupOffset
	last       *task.Sources // nil after a failure
	began      time.Time
	answered   time.Duration // since then, which no change of the wall clock affects
}

func startSourceWatch(e *env, changes *changeWatch) *sourceWatch {
	w := &sourceWatch{env: e, changes: changes, active: newSignal(), watch: task.NewIdleWatch(e.Plan.Groups), began: time.Now()}
	for _, group := range e.Plan.Groups {
		for _, topic := range group.Topics {
			for partition := range e.topics.Partitions[topic] {
				w.partitions = append(w.partitions, task.TopicPartition{Topic: topic, Partition: partition})
			}
		}
	}
	if e.Plan.GoesByTime() {
		e.background.Go(w.run)
	}
	return w
}

func (w *sourceWatch) run() {
	drifts := slices.ContainsFunc(w.Plan.Groups, func(g task.WatermarkGroup) bool { return g.Drifts })
	sameLead := func(a, b task.GroupState) bool { return a.Lead == b.Lead }
	for w.alive.Err() == nil {
		sources, err := w.poll() // the audit reports a broker that is unavailable
		w.last = sources
		if err == nil {
			before := w.latest.Swap(sources)
			if drifts || before == nil || !maps.Equal(before.Partitions, sources.Partitions) || !slices.EqualFunc(before.Groups, sources.Groups, sameLead) {
				w.health.assignment().wake()
			}
		}
		w.sleep(sourcesEvery, nil)
		if err == nil && sources.Stable {
			w.sleep(sourcesEveryAtRest-sourcesEvery, w.active)
		}
	}
}

func (w *sourceWatch) sleep(d time.Duration, unless signal) {
	select {
	case <-time.After(d):
	case <-unless:
	case <-w.alive.Done():
	}
}

func (w *sourceWatch) poll() (*task.Sources, error) {
	asked := time.Since(w.began)
	ends, err := highWatermarks(w.env, slices.Values(w.partitions))
	if err != nil {
		return nil, err
	}
	w.changes.cut(ends)
	unchanged := w.last != nil && w.last.Stable
	for at, end := range ends {
		unchanged = unchanged && w.last.Partitions[at].End == end
	}
	// Times that were ahead of the wall clock come to count with no new record.
	if !unchanged || asked.Truncate(time.Second) > w.answered {
		ctx, cancel := context.WithTimeout(w.alive, requestTimeout)
		defer cancel()
		committed, err := w.admin.FetchOffsets(ctx, w.AppID)
		if err != nil {
			return nil, err
		}
		w.offsets = groupOffsets(committed)
	}
	answered := time.Since(w.began)
	if w.last == nil || answered-w.answered > longestPollGap {
		w.watch.Interrupt()
	}
	w.answered = answered
	return w.watch.Add(asked.Milliseconds(), answered.Milliseconds(), w.topics.Partitions, func(at task.TopicPartition) task.SourceReading {
		return w.offsets[at].Reading(ends[at])
	}), nil
}
