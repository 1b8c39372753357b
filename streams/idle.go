package streams

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/task"
)

const (
	// The sources are looked at often while records flow, and seldom at rest.
	sourcesEvery       = 100 * time.Millisecond
	sourcesEveryAtRest = 500 * time.Millisecond

	// longestBlink without a look may hide an outage, which is not idleness.
	longestBlink = 1500 * time.Millisecond
)

// A sourceWatch tells the tasks how all the partitions stand that share their event time.
// Other instances' progress comes from the group's offsets, so it is always committed.
type sourceWatch struct {
	latest atomic.Pointer[task.Sources]
	stir   chan struct{} // a task has had input
}

func (in *instance) watchSources() {
	if !in.plan.GoesByTime() {
		return
	}
	partitions := map[string][]int32{}
	for _, group := range in.plan.Groups {
		for _, topic := range group.Topics {
			for partition := range in.topics.Partitions[topic] {
				partitions[topic] = append(partitions[topic], partition)
			}
		}
	}
	drifts := slices.ContainsFunc(in.plan.Groups, func(g task.WatermarkGroup) bool { return g.Drifts })
	look := sourceLook{in: in, partitions: partitions, watch: task.NewIdleWatch(in.plan.Groups), began: time.Now()}
	for in.alive.Err() == nil {
		sources, err := look.take() // the audit reports a broker that is unavailable
		if err == nil {
			before := in.sources.latest.Swap(sources)
			if drifts || before == nil || !maps.Equal(before.Partitions, sources.Partitions) || !slices.EqualFunc(before.Groups, sources.Groups, sameLead) {
				in.wakeTasks()
			}
		}
		in.sleep(sourcesEvery, nil)
		if err == nil && sources.Settled {
			in.sleep(sourcesEveryAtRest-sourcesEvery, in.sources.stir)
		}
	}
}

func sameLead(a, b task.GroupState) bool { return a.Lead == b.Lead }

func (in *instance) sleep(d time.Duration, unless <-chan struct{}) {
	select {
	case <-time.After(d):
	case <-unless:
	case <-in.alive.Done():
	}
}

// A sourceLook asks Kafka about the sources, again and again.
type sourceLook struct {
	in         *instance
	partitions map[string][]int32
	watch      *task.IdleWatch
	offsets    kadm.OffsetResponses
	last       *task.Sources // nil after a failure

	began    time.Time
	answered time.Duration // since then, which no change of the wall clock affects
}

func (l *sourceLook) take() (_ *task.Sources, err error) {
	ctx, cancel := context.WithTimeout(l.in.alive, auditEvery)
	defer cancel()
	asked, last := time.Since(l.began), l.last
	l.last = nil
	ends, unchanged := map[task.TopicPartition]int64{}, last != nil && last.Settled
	err = kafka.HighWatermarks(ctx, l.in.client, l.partitions, func(topic string, partition int32, end int64) {
		at := task.TopicPartition{Topic: topic, Partition: partition}
		ends[at], unchanged = end, unchanged && last.Partitions[at].End == end
	})
	// Times that were ahead of the wall clock come to count with no new record.
	if err == nil && (!unchanged || asked.Truncate(time.Second) > l.answered) {
		l.offsets, err = l.in.admin.FetchOffsets(ctx, l.in.config.AppID)
	}
	if err != nil {
		return nil, err
	}
	answered := time.Since(l.began)
	if last == nil || answered-l.answered > longestBlink {
		l.watch.Interrupt()
	}
	l.answered = answered
	l.last = l.watch.Add(asked.Milliseconds(), answered.Milliseconds(), l.in.topics.Partitions, func(at task.TopicPartition) task.SourceReading {
		committed, _ := l.offsets.Lookup(at.Topic, at.Partition)
		return task.SourceReading{End: ends[at], Offset: max(committed.At, 0), Last: sealedInstant(committed.Metadata)}
	})
	return l.last, nil
}

func (in *instance) wakeTasks() {
	for _, d := range in.health.share().all() {
		if d.task != nil {
			signal(d.task.wake)
		}
	}
}
