package postgres

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka/acl"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/streams/connect/internal/link"
)

// A producer writes a source's transactions. After any error it is only closed, and
// the next one learns from the checkpoint what became of the last.
type producer struct {
	client  *kgo.Client
	appID   string
	timeout time.Duration
	outputs sync.Map        // link.Output by name; the client asks for limits on goroutines of its own
	alive   context.Context // of the records
	giveUp  context.CancelFunc
	open    bool
	failed  atomic.Pointer[writeError]
}

// A writeError is Kafka's refusal of a record.
type writeError struct {
	topic string
	err   error
}

func (e *writeError) Error() string {
	return fmt.Sprintf("cannot write to topic %q: %v", e.topic, e.err)
}
func (e *writeError) Unwrap() error { return e.err }

// lasting reports whether another try would be refused too.
func (e *writeError) lasting() bool {
	return acl.Refused(e.err) || errors.Is(e.err, kerr.MessageTooLarge) || errors.Is(e.err, kerr.RecordListTooLarge) ||
		errors.Is(e.err, kerr.InvalidRecord) || errors.Is(e.err, kerr.InvalidTimestamp) || errors.Is(e.err, kerr.PolicyViolation)
}

// newProducer fences every earlier producer of the app, and ends its open transaction.
func newProducer(ctx context.Context, l *link.Link) (_ *producer, err error) {
	p := &producer{appID: l.AppID}
	p.client, err = kgo.NewClient(l.Options(kgo.TransactionalID(l.AppID+"/source"), kgo.ProducerBatchMaxBytesFn(p.batchLimit))...)
	if err != nil {
		return nil, err
	}
	p.timeout, _ = p.client.OptValue(kgo.TransactionTimeout).(time.Duration)
	if _, _, err := p.client.ProducerID(ctx); err != nil {
		p.client.Close()
		err = fmt.Errorf("cannot start transactions: %w", acl.Denied(err, acl.Transactions(l.AppID+"/")))
		if acl.Refused(err) || errors.Is(err, kerr.InvalidTransactionTimeout) || errors.Is(err, kerr.SaslAuthenticationFailed) {
			return nil, err
		}
		return nil, retry.Later(err)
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
	if !p.open {
		if err := p.client.BeginTransaction(); err != nil {
			return retry.Later(fmt.Errorf("cannot begin a transaction: %w", err))
		}
		p.open = true
	}
	// Produce waits while the client's buffer is full, which it stays if Kafka is away.
	defer time.AfterFunc(p.timeout, p.giveUp).Stop()
	now, delivered := time.Now(), p.delivered
	for i := range records {
		records[i].Timestamp = now
		p.client.Produce(p.alive, &records[i], delivered)
	}
	return p.failure()
}

func (p *producer) delivered(r *kgo.Record, err error) {
	if err != nil && p.failed.Load() == nil {
		p.failed.CompareAndSwap(nil, &writeError{r.Topic, acl.Denied(err, acl.Topic(r.Topic, acl.Write))})
	}
}

func (p *producer) failure() error {
	switch failed := p.failed.Load(); {
	case failed == nil:
		return nil
	case failed.lasting():
		return failed
	default:
		return retry.Later(failed)
	}
}

// commit ends the transaction with a checkpoint.
func (p *producer) commit(ctx context.Context, c *checkpoint) error {
	text, err := json.Marshal(c)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, p.timeout)
	defer cancel()
	if err := p.send([]kgo.Record{{Topic: checkpointTopic(p.appID), Key: []byte("checkpoint"), Value: text}}); err != nil {
		return err
	}
	// Neither Flush nor EndTransaction tells of a record that failed.
	err = p.client.Flush(ctx)
	if failed := p.failure(); failed != nil {
		return failed
	}
	if err == nil {
		err = p.client.EndTransaction(ctx, kgo.TryCommit)
	}
	if err != nil {
		return retry.Later(fmt.Errorf("cannot commit to Kafka: %w", err))
	}
	p.open = false
	return nil
}

// close aborts an open transaction if it can, so that readers need not wait for it to time out.
func (p *producer) close() {
	defer p.client.Close()
	defer p.giveUp()
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	if p.open && p.client.AbortBufferedRecords(ctx) == nil {
		_ = p.client.EndTransaction(ctx, kgo.TryAbort) // or else the next producer ends it
	}
}
