package streams

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirstreams/weir/internal/kafka/acl"
	"github.com/weirstreams/weir/internal/task"
)

// A purger deletes the repartition records that are done with. Those topics have
// no retention, which could take records that are not.
type purger struct {
	mu      sync.Mutex
	pending map[topicPartition]int64
}

// allow lets the records below a committed checkpoint go.
func (p *purger) allow(id taskID, committed task.Checkpoint) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.pending == nil {
		p.pending = map[topicPartition]int64{}
	}
	for topic, offset := range committed.Offsets {
		if id.sub.ReadsRepartition(topic) && offset > 0 {
			p.pending[topicPartition{topic, id.partition}] = offset
		}
	}
}

func (p *purger) purge(ctx context.Context, admin *kadm.Client) error {
	var below kadm.Offsets
	p.mu.Lock()
	for at, offset := range p.pending {
		below.AddOffset(at.topic, at.partition, offset, -1)
	}
	p.mu.Unlock()
	if len(below) == 0 {
		return nil
	}

	responses, err := admin.DeleteRecords(ctx, below)
	p.mu.Lock()
	defer p.mu.Unlock()
	responses.Each(func(r kadm.DeleteRecordsResponse) {
		at := topicPartition{r.Topic, r.Partition}
		if r.Err != nil && !errors.Is(r.Err, kerr.OffsetOutOfRange) { // which some brokers say of records long gone
			err = fmt.Errorf("topic %q: %w", r.Topic, acl.Denied(r.Err, acl.Topic(r.Topic, acl.Delete)))
		} else if p.pending[at] == below[r.Topic][r.Partition].At {
			delete(p.pending, at)
		}
	})
	return err
}
