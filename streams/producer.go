package streams

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/acl"
	"github.com/weirstreams/weir/internal/kafka/meta"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/internal/task"
)

// A producer runs the instance's transactions. After one has failed, it is
// good only for closing.
type producer struct {
	in      *instance
	client  *kgo.Client
	id      string
	timeout time.Duration
	traced  bool // a hook may look for a trace in a record's context

	open          bool                  // a transaction has begun and not ended
	envelopes     []*kgo.Record         // its records for repartition topics
	refused       atomic.Pointer[error] // the first record that failed
	groupImplicit bool                  // the broker adds the group to a transaction by itself
}

// renewProducer replaces the producer, which ends any transaction that an
// earlier one left open. It returns nil, too, if ctx ends first.
func (in *instance) renewProducer(ctx context.Context) error {
	working, cancel := context.WithCancel(in.alive)
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()
	err := in.persist(working, "the transaction coordinator", func(ctx context.Context) error {
		versions, err := kafka.TransactionVersions(ctx, in.client)
		if err != nil {
			return classify(err)
		}
		p, err := newProducer(in, versions)
		if err != nil {
			return err
		}
		if _, _, err = p.client.ProducerID(ctx); err != nil {
			p.close()
			return classify(fmt.Errorf("cannot start transactions under the id %q: %w", p.id, err))
		}
		if in.producer != nil {
			in.producer.client.Close()
		}
		in.producer = p
		return nil
	})
	if err != nil && ctx.Err() != nil {
		return nil // a clean stop
	}
	return err
}

// transactionalID joins the names with a character that neither may hold, so that
// no instance of another app can have the same one.
func (a *App) transactionalID(instance string) string { return a.config.AppID + "/" + instance }

func newProducer(in *instance, versions kgo.Opt) (*producer, error) {
	p := &producer{in: in, id: in.transactionalID(in.id), traced: seesRecords(in.client)}
	var hooks []kgo.Hook
	if p.traced {
		hooks = append(hooks, untracer{in.topics.Internal})
	}
	var err error
	p.client, err = kgo.NewClient(in.config.clientOptions(
		kgo.TransactionalID(p.id), versions, kgo.WithHooks(hooks...),
		kgo.BrokerMaxWriteBytes(in.largestRequest()),
		// A batch that the broker finds too large fails whole, and is not split.
		kgo.ProducerBatchMaxBytesFn(func(topic string) int32 { return int32(in.batchLimit(topic)) }),
	)...)
	if err != nil {
		return nil, err
	}
	p.timeout, _ = p.client.OptValue(kgo.TransactionTimeout).(time.Duration)
	return p, nil
}

// commit runs one transaction, and fills in each report's lastChanges.
func (p *producer) commit(sealed []report) error {
	ctx, cancel := context.WithTimeout(p.in.alive, p.timeout)
	defer cancel()
	if err := p.client.BeginTransaction(); err != nil {
		return classify(err)
	}
	p.open, p.envelopes = true, nil

	last := make([][]*kgo.Record, len(sealed))
	for i, r := range sealed {
		last[i] = p.produce(ctx, r.task.taskID, r.work)
	}
	// Flush and EndTransaction say nothing of a record that failed, and the
	// broker would commit the records even after it has refused the offsets.
	// Not committing is what keeps a transaction whole, and fences a zombie.
	err := p.client.Flush(ctx)
	if refused := p.refused.Load(); refused != nil {
		err = *refused
	}
	if err == nil {
		err = p.sendOffsets(ctx, sealed)
	}
	if err == nil {
		err = p.client.EndTransaction(ctx, kgo.TryCommit)
	}
	if err != nil {
		return classify(err)
	}
	p.in.repartitions.committed(p.envelopes)
	p.open, p.envelopes = false, nil

	for i := range sealed {
		for _, record := range last[i] {
			sealed[i].lastChanges = append(sealed[i].lastChanges, kafka.FingerprintOf(record))
		}
	}
	return nil
}

// produce sends a task's work, and returns the last record to each changelog.
func (p *producer) produce(ctx context.Context, id taskID, work *task.Work) (last []*kgo.Record) {
	now, recycle := time.Now(), p.recycle
	for _, write := range work.Writes {
		for i := range write.Records {
			r, record := &write.Records[i], newRecord()
			record.Topic, record.Partition, record.Key, record.Value = write.Topic, r.Partition, r.Key, r.Value
			record.Timestamp, record.Headers = now, task.ConvertHeaders[kgo.RecordHeader](r.Headers)
			if !write.Repartition && r.Time >= 0 {
				record.Timestamp = time.UnixMilli(r.Time)
			}
			if p.traced {
				record.Context = task.TraceContext(ctx, r.Headers)
			}
			done := recycle
			if write.Repartition {
				p.envelopes, done = append(p.envelopes, record), p.delivered
			}
			p.client.Produce(ctx, record, done)
		}
	}
	for _, changes := range work.Changes {
		left := changes.Len()
		for key, value := range changes.All() {
			record, done := newRecord(), recycle
			record.Topic, record.Partition, record.Key, record.Value, record.Timestamp = changes.Topic, id.partition, key, value, now
			left--
			if left == 0 {
				last, done = append(last, record), p.delivered
			}
			p.client.Produce(ctx, record, done)
		}
	}
	p.client.Produce(ctx, meta.CheckpointRecord(p.in.meta.Topic, id.key(), &work.Checkpoint), p.delivered)
	return last
}

// spareRecords holds zeroed records. One takes more memory than the row that it carries.
var spareRecords = sync.Pool{New: func() any { return new(kgo.Record) }}

func newRecord() *kgo.Record {
	record, _ := spareRecords.Get().(*kgo.Record)
	return record
}

// recycle is delivered, for a record that nobody looks at again.
func (p *producer) recycle(r *kgo.Record, err error) {
	p.delivered(r, err)
	if err == nil {
		*r = kgo.Record{}
		spareRecords.Put(r)
	}
}

func (p *producer) delivered(r *kgo.Record, err error) {
	if err == nil || p.refused.Load() != nil {
		return
	}
	var fix string
	switch {
	case errors.Is(err, kerr.MessageTooLarge):
		fix = "; raise the topic's max.message.bytes and start again"
	case errors.Is(err, kerr.InvalidTimestamp):
		fix = "; the topic's limits on timestamps have changed, or this machine's clock is not the broker's. Check the clocks and start again; Config.OnFailure.UserError then applies"
	case errors.Is(err, kerr.InvalidRecord):
		fix = "; a topic that has become compacted takes no record without a key. Start again; Config.OnFailure.UserError then applies"
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		err = acl.Denied(err, acl.Topic(r.Topic, acl.Write))
	}
	p.refused.Store(new(fmt.Errorf("cannot write key %s to topic %q partition %d: %w%s", task.Quote(r.Key), r.Topic, r.Partition, err, fix)))
}

// timeoutAdvice names the largest part of a commit that timed out. Smaller commits
// are no help if that is one value.
func (p *producer) timeoutAdvice(sealed []report) string {
	var largest string
	var most int
	for _, r := range sealed {
		sizes := map[string]int{}
		for _, write := range r.work.Writes {
			for i := range write.Records {
				sizes[write.Topic] += len(write.Records[i].Value)
			}
		}
		for _, changes := range r.work.Changes {
			for _, value := range changes.All() {
				sizes[changes.Topic] += len(value)
			}
		}
		for topic, size := range sizes {
			if size > most {
				largest, most = topic, size
			}
		}
	}
	if most < leastCommit {
		return "Kafka is slow or away"
	}
	return fmt.Sprintf("one task had %d bytes for topic %q; if that keeps failing, raise kgo.TransactionTimeout (%v) in Config.ClientOptions", most, largest, p.timeout)
}

// lastingRefusals are the answers that a new producer would get again.
var lastingRefusals = []error{
	kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.InvalidTimestamp, kerr.InvalidRecord, kerr.InvalidTransactionTimeout,
	kerr.TopicAuthorizationFailed, kerr.GroupAuthorizationFailed, kerr.ClusterAuthorizationFailed,
	kerr.TransactionalIDAuthorizationFailed, kerr.SaslAuthenticationFailed,
	kerr.UnsupportedVersion, kerr.UnsupportedForMessageFormat, kerr.UnsupportedCompressionType, kerr.PolicyViolation,
}

func classify(err error) error {
	if slices.ContainsFunc(lastingRefusals, func(refusal error) bool { return errors.Is(err, refusal) }) {
		return err
	}
	return retry.Later(err)
}

// close aborts an open transaction if it can, so that readers need not wait for
// it to time out.
func (p *producer) close() {
	defer p.client.Close()
	if !p.open {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), partingTimeout)
	defer cancel()
	err := p.client.AbortBufferedRecords(ctx)
	if err == nil {
		err = p.client.EndTransaction(ctx, kgo.TryAbort)
	}
	if err != nil {
		p.in.log.Debug("left a transaction for the broker to end", "cause", err)
	}
}
