package postgres

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/acl"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/streams/connect/internal/link"
)

// A producer writes a source's transactions. After any error it is only closed, and
// the next one learns from the checkpoint what became of the last.
type producer struct {
	*kafka.Producer
	appID   string
	outputs sync.Map        // link.Output by name; the client asks for limits on goroutines of its own
	alive   context.Context // of the records
	giveUp  context.CancelFunc

	timestamp time.Time // the least that the next record may have
}

// newProducer fences every earlier producer of the app, and ends its open transaction.
func newProducer(ctx context.Context, l *link.Link, admin *kgo.Client) (_ *producer, err error) {
	p := &producer{appID: l.AppID}
	if p.Producer, err = kafka.NewProducer(ctx, admin, l.AppID+"/source", l.Options(kgo.ProducerBatchMaxBytesFn(p.batchLimit))); err != nil {
		return nil, acl.Denied(err, acl.Transactions(l.AppID+"/"))
	}
	p.alive, p.giveUp = context.WithCancel(ctx)
	return p, nil
}

// admit makes a topic known. The client keeps what it first learns of one, so a change takes a new producer.
func (p *producer) admit(out link.Output) error {
	known, _ := p.outputs.LoadOrStore(out.Name, out)
	if first, _ := known.(link.Output); first.ID != out.ID || first.Limit != out.Limit {
		return retry.Later(fmt.Errorf("topic %q was replaced, or has a new max.message.bytes", out.Name))
	}
	return nil
}

func (p *producer) batchLimit(topic string) int32 {
	known, _ := p.outputs.Load(topic)
	out, _ := known.(link.Output)
	return max(out.Limit, 512) // the client checks the answer for a topic of no name
}

// send adds records to the transaction, and keeps them until that ends.
func (p *producer) send(records []kgo.Record) error {
	if err := p.Begin(); err != nil {
		return err
	}
	// Produce waits while the client's buffer is full, which it stays if Kafka is unavailable.
	defer time.AfterFunc(p.Timeout, p.giveUp).Stop()
	p.timestamp = time.UnixMilli(max(time.Now().UnixMilli(), p.timestamp.UnixMilli()))
	for i := range records {
		records[i].Timestamp = p.timestamp
		p.Produce(p.alive, &records[i])
	}
	return p.Err()
}

// separate dates the records that are to come after all those so far. Only timestamps
// order two partitions, as they must when a key has a new form or the values a new schema.
func (p *producer) separate() { p.timestamp = p.timestamp.Add(time.Millisecond) }

// commit ends the transaction with a checkpoint.
func (p *producer) commit(ctx context.Context, c *checkpoint) error {
	records, err := c.records(p.appID)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, p.Timeout)
	defer cancel()
	if err := p.send(records); err != nil {
		return err
	}
	if err = p.Flush(ctx); err == nil {
		err = p.Commit(ctx)
	}
	if err != nil {
		return fmt.Errorf("cannot commit to Kafka: %w", err)
	}
	return nil
}

func (p *producer) close() {
	_ = p.AbortAndClose() // or else the next producer ends the transaction
	p.giveUp()
}
