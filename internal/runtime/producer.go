package runtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/acl"
	"github.com/weirstreams/weir/internal/kafka/meta"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/internal/protocol"
	"github.com/weirstreams/weir/internal/task"
)

// A producer writes the instance's transactions. After one has failed, it is
// good only for closing.
type producer struct {
	*env
	client  *kgo.Client
	txnID   string
	timeout time.Duration
	traced  bool // a hook may look for a trace in a record's context

	open          bool                  // a transaction has begun and not ended
	envelopes     []*kgo.Record         // its records for repartition topics
	lastChanges   [][]*kgo.Record       // its last record for each of the Changes of each task's work
	refused       atomic.Pointer[error] // the first record that failed
	groupImplicit bool                  // the broker adds the group to a transaction by itself
}

func newProducer(ctx context.Context, e *env) (*producer, error) {
	versions, err := kafka.TransactionVersions(ctx, e.client)
	if err != nil {
		return nil, classify(err)
	}
	p := &producer{env: e, txnID: e.transactionalID(e.id), traced: seesRecords(e.client)}
	var hooks []kgo.Hook
	if p.traced {
		hooks = append(hooks, untracer{e.topics.Internal})
	}
	p.client, err = kgo.NewClient(e.Options(
		kgo.TransactionalID(p.txnID), versions, kgo.WithHooks(hooks...),
		kgo.BrokerMaxWriteBytes(e.limits.largestRequest()),
		// A batch that the broker finds too large fails whole, and is not split.
		kgo.ProducerBatchMaxBytesFn(func(topic string) int32 { return int32(e.limits.batch(topic)) }),
	)...)
	if err != nil {
		return nil, err
	}
	if _, _, err = p.client.ProducerID(ctx); err != nil {
		p.close()
		return nil, classify(fmt.Errorf("cannot start transactions under the id %q: %w", p.txnID, err))
	}
	p.timeout, _ = p.client.OptValue(kgo.TransactionTimeout).(time.Duration)
	return p, nil
}

// produce begins a transaction, and returns nil if the brokers have all its records.
func (p *producer) produce(ctx context.Context, work []protocol.Sealed) error {
	if err := p.client.BeginTransaction(); err != nil {
		return err
	}
	p.open = true
	for _, s := range work {
		p.lastChanges = append(p.lastChanges, p.send(ctx, s))
	}
	err := p.client.Flush(ctx) // which says nothing of a record that failed
	if refused := p.refused.Load(); refused != nil {
		err = *refused
	}
	return err
}

// send returns the last record to each changelog.
func (p *producer) send(ctx context.Context, work protocol.Sealed) (last []*kgo.Record) {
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
			record.Topic, record.Partition, record.Key, record.Value, record.Timestamp = changes.Topic, work.Task.Partition, key, value, now
			left--
			if left == 0 {
				last, done = append(last, record), p.delivered
			}
			p.client.Produce(ctx, record, done)
		}
	}
	p.client.Produce(ctx, meta.CheckpointRecord(meta.Topic(p.AppID), meta.TaskKey(work.Task.Sub, work.Task.Partition), &work.Checkpoint), p.delivered)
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

// sendOffsets adds the group's offsets to the transaction.
func (p *producer) sendOffsets(ctx context.Context, offsets map[task.TopicPartition]protocol.GroupOffset, as protocol.Membership) (err error) {
	request := kmsg.NewPtrTxnOffsetCommitRequest()
	request.TransactionalID, request.Group = p.txnID, p.AppID
	request.InstanceID, request.MemberID, request.Generation = &p.id, as.MemberID, as.Generation
	byTopic := map[string][]kmsg.TxnOffsetCommitRequestTopicPartition{}
	for at, offset := range offsets {
		partition := kmsg.NewTxnOffsetCommitRequestTopicPartition()
		partition.Partition, partition.Offset, partition.Metadata = at.Partition, offset.Offset, &offset.Metadata
		byTopic[at.Topic] = append(byTopic[at.Topic], partition)
	}
	for name, partitions := range byTopic {
		request.Topics = append(request.Topics, kmsg.TxnOffsetCommitRequestTopic{Topic: name, TopicID: p.topics.IDs[name], Partitions: partitions})
	}
	if request.ProducerID, request.ProducerEpoch, err = p.client.ProducerID(ctx); err != nil {
		return err
	}
	if err := p.addGroup(ctx, request); err != nil {
		return err
	}
	response, err := request.RequestWith(ctx, p.client)
	for i := 0; err == nil && i < len(response.Topics); i++ {
		for _, partition := range response.Topics[i].Partitions {
			err = cmp.Or(kerr.ErrorForCode(partition.ErrorCode), err)
		}
		if errors.Is(err, kerr.TopicAuthorizationFailed) {
			err = acl.Denied(err, acl.Topic(p.topicOf(&response.Topics[i]), acl.Read))
		}
	}
	if err != nil {
		return fmt.Errorf("cannot commit the offsets of group %q: %w", request.Group, err)
	}
	p.groupImplicit = response.Version >= 5
	return nil
}

func (p *producer) addGroup(ctx context.Context, offsets *kmsg.TxnOffsetCommitRequest) error {
	if p.groupImplicit {
		return nil
	}
	request := kmsg.NewPtrAddOffsetsToTxnRequest()
	request.TransactionalID, request.Group = offsets.TransactionalID, offsets.Group
	request.ProducerID, request.ProducerEpoch = offsets.ProducerID, offsets.ProducerEpoch
	response, err := request.RequestWith(ctx, p.client)
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil {
		return fmt.Errorf("cannot add group %q to the transaction: %w", request.Group, err)
	}
	return nil
}

// topicOf names the topic of an answer, which in newer versions has only its id.
func (p *producer) topicOf(answer *kmsg.TxnOffsetCommitResponseTopic) string {
	for name, id := range p.topics.IDs {
		if answer.Topic == "" && id == answer.TopicID {
			return name
		}
	}
	return answer.Topic
}

func (p *producer) commit(ctx context.Context) error {
	err := p.client.EndTransaction(ctx, kgo.TryCommit)
	p.open = err != nil
	return err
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
	ctx, cancel := context.WithTimeout(context.Background(), courtesyTimeout)
	defer cancel()
	err := p.client.AbortBufferedRecords(ctx)
	if err == nil {
		err = p.client.EndTransaction(ctx, kgo.TryAbort)
	}
	if err != nil {
		p.Log.Debug("left a transaction for the broker to end", "cause", err)
	}
}
