package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/weirstreams/weir/internal/kafka/acl"
	"github.com/weirstreams/weir/internal/kafka/retry"
)

// A Producer runs transactions, one step at a time: Begin, Produce, Flush, SendOffsets, and
// Commit or Abort. After a step has failed, other than SendOffsets in a rebalance, it is good
// only for closing. The error is transient unless a new producer would get it again.
type Producer struct {
	Timeout time.Duration // after which the broker aborts a transaction

	id            string
	client        *kgo.Client
	open          bool // a transaction has begun and not ended
	groupImplicit bool // the broker adds the group to a transaction by itself
	failed        atomic.Pointer[WriteError]

	keep, recycle func(*kgo.Record, error) // bound once, as a method value allocates
}

// A WriteError is the first record of a transaction that was not written.
type WriteError struct {
	Topic     string
	Partition int32
	Key       []byte
	Err       error
}

func (e *WriteError) Error() string {
	return fmt.Sprintf("cannot write to topic %q: %v", e.Topic, e.Err)
}

func (e *WriteError) Unwrap() error { return e.Err }

// NewProducer fences every earlier producer with the id, and ends its open transaction.
// It asks the cluster for its features through admin.
func NewProducer(ctx context.Context, admin *kgo.Client, id string, options []kgo.Opt) (*Producer, error) {
	versions, err := transactionVersions(ctx, admin)
	if err != nil {
		return nil, retry.Transaction(fmt.Errorf("cannot ask for the cluster's features: %w", err))
	}
	p := &Producer{id: id}
	p.keep, p.recycle = p.delivered, p.deliveredAndRecycle
	if p.client, err = NewClient(append(slices.Clip(options), kgo.TransactionalID(id), versions)...); err != nil {
		return nil, err
	}
	p.Timeout, _ = p.client.OptValue(kgo.TransactionTimeout).(time.Duration)
	if _, _, err := p.client.ProducerID(ctx); err != nil {
		p.client.Close()
		return nil, retry.Transaction(fmt.Errorf("cannot start transactions under the id %q: %w", id, err))
	}
	return p, nil
}

// transactionVersions caps TxnOffsetCommit. A broker lists version 5 even if its cluster has
// not finalized transaction.version 2, and then refuses it and leaves the transaction open.
func transactionVersions(ctx context.Context, client *kgo.Client) (kgo.Opt, error) {
	response, err := kmsg.NewPtrApiVersionsRequest().RequestWith(ctx, client)
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil {
		return nil, err
	}
	finalized := slices.ContainsFunc(response.FinalizedFeatures, func(f kmsg.ApiVersionsResponseFinalizedFeature) bool {
		return f.Name == "transaction.version" && f.MaxVersionLevel >= 2
	})
	allowed, _ := client.OptValue(kgo.MaxVersions).(*kversion.Versions)
	if allowed == nil {
		allowed = kversion.Tip()
	}
	var versions kversion.Versions
	allowed.EachMaxKeyVersion(func(key, version int16) {
		if kmsg.Key(key) == kmsg.TxnOffsetCommit && !finalized {
			version = min(version, 4)
		}
		versions.SetMaxKeyVersion(key, version)
	})
	return kgo.MaxVersions(&versions), nil
}

// Begin begins a transaction, unless one is open.
func (p *Producer) Begin() error {
	if p.open {
		return nil
	}
	if err := p.client.BeginTransaction(); err != nil {
		return retry.Transaction(fmt.Errorf("cannot begin a transaction: %w", err))
	}
	p.open = true
	return nil
}

// Produce adds a record to the transaction. After Flush, the record has its offset.
// It waits while the client's buffer is full.
func (p *Producer) Produce(ctx context.Context, r *kgo.Record) { p.client.Produce(ctx, r, p.keep) }

// ProduceAndRecycle is Produce for a record from NewRecord, which the caller never looks at again.
func (p *Producer) ProduceAndRecycle(ctx context.Context, r *kgo.Record) {
	p.client.Produce(ctx, r, p.recycle)
}

// spareRecords holds zeroed records. One takes more memory than the row that it carries.
var spareRecords = sync.Pool{New: func() any { return new(kgo.Record) }}

// NewRecord returns an empty record.
func NewRecord() *kgo.Record {
	record, _ := spareRecords.Get().(*kgo.Record)
	return record
}

func (p *Producer) deliveredAndRecycle(r *kgo.Record, err error) {
	if err != nil {
		p.delivered(r, err)
		return
	}
	*r = kgo.Record{}
	spareRecords.Put(r)
}

func (p *Producer) delivered(r *kgo.Record, err error) {
	if err == nil || p.failed.Load() != nil {
		return
	}
	if errors.Is(err, kerr.TopicAuthorizationFailed) {
		err = acl.Denied(err, acl.Topic(r.Topic, acl.Write))
	}
	p.failed.CompareAndSwap(nil, &WriteError{r.Topic, r.Partition, slices.Clone(r.Key), err})
}

// Err wraps a *WriteError if a record has failed so far.
func (p *Producer) Err() error {
	if failed := p.failed.Load(); failed != nil {
		return retry.Transaction(failed)
	}
	return nil
}

// Flush returns nil once every record is written. The client's own Flush and
// EndTransaction say nothing of one that failed, and would commit the rest.
func (p *Producer) Flush(ctx context.Context) error {
	err := p.client.Flush(ctx)
	if failed := p.Err(); failed != nil {
		return failed
	}
	return retry.Transaction(err)
}

// A Member is a place in one generation of a group.
type Member struct {
	Group, ID, InstanceID string
	Generation            int32
}

// An Offset is what a group keeps for a partition. Metadata is UTF-8 text of at most 4,096 bytes.
type Offset struct {
	Topic     string
	TopicID   kadm.TopicID
	Partition int32
	At        int64
	Metadata  string
}

// SendOffsets adds a group's offsets to the transaction, in one try. The broker takes them only
// from a member of the current generation, but commits the records even after it has refused
// them. So what fences a zombie is that its caller does not go on to Commit.
func (p *Producer) SendOffsets(ctx context.Context, member Member, offsets []Offset) (err error) {
	request := kmsg.NewPtrTxnOffsetCommitRequest()
	request.TransactionalID, request.Group = p.id, member.Group
	request.MemberID, request.InstanceID, request.Generation = member.ID, &member.InstanceID, member.Generation
	for _, o := range offsets {
		i := slices.IndexFunc(request.Topics, func(t kmsg.TxnOffsetCommitRequestTopic) bool { return t.Topic == o.Topic })
		if i < 0 {
			i, request.Topics = len(request.Topics), append(request.Topics, kmsg.TxnOffsetCommitRequestTopic{Topic: o.Topic, TopicID: o.TopicID})
		}
		partition := kmsg.NewTxnOffsetCommitRequestTopicPartition()
		partition.Partition, partition.Offset, partition.Metadata = o.Partition, o.At, new(o.Metadata)
		request.Topics[i].Partitions = append(request.Topics[i].Partitions, partition)
	}
	// Transaction version 2 gives a new epoch at every commit.
	request.ProducerID, request.ProducerEpoch, err = p.client.ProducerID(ctx)
	if err == nil && !p.groupImplicit {
		err = p.addGroup(ctx, request)
	}
	if err == nil {
		err = p.commitOffsets(ctx, request)
	}
	return retry.Transaction(err)
}

func (p *Producer) addGroup(ctx context.Context, offsets *kmsg.TxnOffsetCommitRequest) error {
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

func (p *Producer) commitOffsets(ctx context.Context, request *kmsg.TxnOffsetCommitRequest) error {
	response, err := request.RequestWith(ctx, p.client)
	for i := 0; err == nil && i < len(response.Topics); i++ {
		answer := &response.Topics[i]
		for _, partition := range answer.Partitions {
			if partition.ErrorCode != 0 {
				err = kerr.ErrorForCode(partition.ErrorCode)
			}
		}
		if errors.Is(err, kerr.TopicAuthorizationFailed) {
			err = acl.Denied(err, acl.Topic(topicOf(answer, request), acl.Read))
		}
	}
	if err != nil {
		return fmt.Errorf("cannot commit the offsets of group %q: %w", request.Group, err)
	}
	p.groupImplicit = response.Version >= 5
	return nil
}

// topicOf names the topic of an answer, which in newer versions has only its id.
func topicOf(answer *kmsg.TxnOffsetCommitResponseTopic, request *kmsg.TxnOffsetCommitRequest) string {
	for _, asked := range request.Topics {
		if answer.Topic == "" && asked.TopicID == answer.TopicID {
			return asked.Topic
		}
	}
	return answer.Topic
}

// Commit follows a Flush that has succeeded. After an error, the transaction may have committed or not.
func (p *Producer) Commit(ctx context.Context) error { return p.end(ctx, kgo.TryCommit) }

// Abort drops the records that are unsent, and ends the transaction, if one is open.
func (p *Producer) Abort(ctx context.Context) error {
	if !p.open {
		return nil
	}
	if err := p.client.AbortBufferedRecords(ctx); err != nil {
		return retry.Transaction(err)
	}
	return p.end(ctx, kgo.TryAbort)
}

func (p *Producer) end(ctx context.Context, how kgo.TransactionEndTry) error {
	if err := p.client.EndTransaction(ctx, how); err != nil {
		return retry.Transaction(fmt.Errorf("cannot end the transaction: %w", err))
	}
	p.open = false
	return nil
}

// Close leaves any open transaction to the next producer, or to its timeout.
func (p *Producer) Close() { p.client.Close() }

// AbortAndClose tries to abort for a moment, so that readers need not wait for the timeout.
func (p *Producer) AbortAndClose() error {
	defer p.Close()
	ctx, cancel := context.WithTimeout(context.Background(), CloseTimeout)
	defer cancel()
	return p.Abort(ctx)
}
