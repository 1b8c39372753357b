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
