package runtime

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka/acl"
	"github.com/weirstreams/weir/internal/protocol"
	"github.com/weirstreams/weir/internal/task"
)

// A purger deletes the repartition records that are done with. Those topics have
// no retention, which could take records that are not.
type purger struct {
	admin   *kadm.Client
	mu      sync.Mutex
	pending protocol.Offsets
	failure atomic.Pointer[error] // of the last try, for the audit to report
}

func startPurger(e *env) *purger {
	p := &purger{admin: e.admin, pending: protocol.Offsets{}}
	p.failure.Store(new(error))
	e.every(time.Second, func(ctx context.Context) { p.failure.Store(new(p.purge(ctx))) })
	return p
}

func (p *purger) allow(a protocol.Purge) {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.Copy(p.pending, a.Below)
}

func (p *purger) purge(ctx context.Context) error {
	var below kadm.Offsets
	p.mu.Lock()
	for at, offset := range p.pending {
		below.AddOffset(at.Topic, at.Partition, offset, -1)
	}
	p.mu.Unlock()
	if len(below) == 0 {
		return nil
	}

	responses, err := p.admin.DeleteRecords(ctx, below)
	p.mu.Lock()
	defer p.mu.Unlock()
	responses.Each(func(r kadm.DeleteRecordsResponse) {
		at := task.TopicPartition{Topic: r.Topic, Partition: r.Partition}
		if r.Err != nil && !errors.Is(r.Err, kerr.OffsetOutOfRange) { // which some brokers say of records long gone
			err = fmt.Errorf("topic %q: %w", r.Topic, acl.Denied(r.Err, acl.Topic(r.Topic, acl.Delete)))
		} else if p.pending[at] == below[r.Topic][r.Partition].At {
			delete(p.pending, at)
		}
	})
	return err
}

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
