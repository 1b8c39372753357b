package runtime

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/protocol"
	"github.com/weirstreams/weir/internal/task"
)

const (
	backpressureEvery = 100 * time.Millisecond

	// mostUnread is how many offsets of a repartition topic's partition may wait for their
	// reader: 1 MiB of full envelopes. Each writer may add unreadPerWriter, as even an
	// idle reader is a commit or two behind them all.
	mostUnread      = 16
	unreadPerWriter = 4
)

// backpressure knows how far the instance has written the repartition topics, and tells
// the steps that ask when the readers fall behind. Those may be on any instance, so
// their positions come from the group's offsets.
type backpressure struct {
	mu        sync.Mutex
	ends      protocol.Offsets        // of what this instance has committed
	watched   map[string]*atomic.Bool // whether the topic's readers are behind
	unchecked bool                    // a watched topic was written since it was last found to be read
}

// startBackpressure asks Kafka nothing while no watched topic is being written.
func startBackpressure(e *env) *backpressure {
	b := &backpressure{ends: protocol.Offsets{}, watched: map[string]*atomic.Bool{}}
	e.every(backpressureEvery, func(ctx context.Context) {
		if !b.due() {
			return
		}
		// A coordinator that is unavailable also fails the commits, which report it.
		if read, err := e.admin.FetchOffsets(ctx, e.AppID); err == nil && b.check(read, e.topics.Partitions) {
			e.health.assignment().wake()
		}
	})
	return b
}

// committed is told the envelopes of a transaction.
func (b *backpressure) committed(envelopes []*kgo.Record) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, e := range envelopes {
		at := task.TopicPartition{Topic: e.Topic, Partition: e.Partition}
		b.ends[at], b.unchecked = max(b.ends[at], e.Offset+1), b.unchecked || b.watched[e.Topic] != nil
	}
}

func (b *backpressure) end(at task.TopicPartition) int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.ends[at]
}

// flag returns one that is up while a topic's readers are behind.
func (b *backpressure) flag(topic string) *atomic.Bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.watched[topic] == nil {
		b.watched[topic] = new(atomic.Bool)
	}
	return b.watched[topic]
}

func (b *backpressure) due() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.unchecked
}

// check compares the readers' offsets with the ends, and reports whether a topic was released.
func (b *backpressure) check(read kadm.OffsetResponses, partitions map[string]int32) (released bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.unchecked = false
	for topic, pressure := range b.watched {
		behind, allowed := false, mostUnread+unreadPerWriter*int64(partitions[topic])
		for partition := range partitions[topic] {
			offset, _ := read.Lookup(topic, partition)
			behind = behind || b.ends[task.TopicPartition{Topic: topic, Partition: partition}]-max(offset.At, 0) > allowed
		}
		was := pressure.Swap(behind)
		released, b.unchecked = released || was && !behind, b.unchecked || behind
	}
	return released
}
