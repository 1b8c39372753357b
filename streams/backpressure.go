package streams

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	backpressureEvery = 100 * time.Millisecond

	// mostUnread is how many offsets of a repartition topic's partition may wait for their
	// reader: 1 MiB of full envelopes. Each writer may add unreadPerWriter, as even an
	// idle reader is a commit or two behind them all.
	mostUnread      = 16
	unreadPerWriter = 4
)

// repartitions knows how far the instance has written the repartition topics, and tells
// the steps that ask when the readers fall behind. Those may be on any instance, so
// their positions come from the group's offsets.
type repartitions struct {
	mu        sync.Mutex
	ends      map[topicPartition]int64 // of what this instance has committed
	watched   map[string]*atomic.Bool  // whether the topic's readers are behind
	unchecked bool                     // a watched topic was written since it was last found to be read
}

// committed is told the envelopes of a transaction.
func (r *repartitions) committed(envelopes []*kgo.Record) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ends == nil {
		r.ends = map[topicPartition]int64{}
	}
	for _, e := range envelopes {
		at := topicPartition{e.Topic, e.Partition}
		r.ends[at], r.unchecked = max(r.ends[at], e.Offset+1), r.unchecked || r.watched[e.Topic] != nil
	}
}

func (r *repartitions) end(at topicPartition) int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.ends[at]
}

// backpressure is the engine's Backpressure.
func (r *repartitions) backpressure(topic string) *atomic.Bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.watched == nil {
		r.watched = map[string]*atomic.Bool{}
	}
	if r.watched[topic] == nil {
		r.watched[topic] = new(atomic.Bool)
	}
	return r.watched[topic]
}

func (r *repartitions) due() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.unchecked
}

// check compares the readers' offsets with the ends, and reports whether a topic was released.
func (r *repartitions) check(read kadm.OffsetResponses, partitions map[string]int32) (released bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unchecked = false
	for topic, pressure := range r.watched {
		behind, allowed := false, mostUnread+unreadPerWriter*int64(partitions[topic])
		for partition := range partitions[topic] {
			offset, _ := read.Lookup(topic, partition)
			behind = behind || r.ends[topicPartition{topic, partition}]-max(offset.At, 0) > allowed
		}
		was := pressure.Swap(behind)
		released, r.unchecked = released || was && !behind, r.unchecked || behind
	}
	return released
}

// watchReaders asks Kafka nothing while no watched topic is being written.
func (in *instance) watchReaders() {
	in.every(backpressureEvery, func() {
		if !in.repartitions.due() {
			return
		}
		ctx, cancel := context.WithTimeout(in.alive, auditEvery)
		defer cancel()
		read, err := in.admin.FetchOffsets(ctx, in.config.AppID)
		if err != nil || !in.repartitions.check(read, in.topics.Partitions) {
			return // a coordinator that is unavailable also fails the commits, which report it
		}
		in.wakeTasks()
	})
}
