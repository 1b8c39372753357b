package streams

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstreams/weir/internal/kafka/acl"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/internal/task"
)

// offsetSeal is the metadata beside an offset that weir committed. An offset
// without its seal was set by an operator.
func offsetSeal(offset int64) string { return "weir:" + strconv.FormatInt(offset, 10) }

// instantMark follows the seal of a source of event time, and comes before the instant of its last record.
const instantMark = "@"

func sealOf(c *task.Checkpoint, topic string) string {
	seal := offsetSeal(c.Offsets[topic])
	if last := c.Last(topic); last != task.NoInstant {
		seal += instantMark + strconv.FormatInt(int64(last), 10)
	}
	return seal
}

func isSealed(offset int64, metadata string) bool {
	seal, _, _ := strings.Cut(metadata, instantMark)
	return seal == offsetSeal(offset)
}

func sealedInstant(metadata string) task.Instant {
	_, text, _ := strings.Cut(metadata, instantMark)
	instant, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return task.NoInstant
	}
	return task.Instant(instant)
}

// routineTries see a commit through any ordinary rebalance.
const routineTries = 6

// sendOffsets adds the group's offsets to the transaction. They mirror the
// checkpoints for tools that show lag, and the broker takes them only from a
// member of the group's current generation.
func (p *producer) sendOffsets(ctx context.Context, sealed []report) error {
	request := kmsg.NewPtrTxnOffsetCommitRequest()
	request.TransactionalID, request.Group, request.InstanceID = p.id, p.in.config.AppID, &p.in.id
	request.Topics = p.offsetsOf(sealed)

	for tries := 1; ; tries++ {
		var err error
		if request.ProducerID, request.ProducerEpoch, err = p.client.ProducerID(ctx); err != nil {
			return err
		}
		if request.MemberID, request.Generation, err = p.in.group.credentials(); err != nil {
			return err
		}
		if err = p.addGroup(ctx, request); err == nil {
			err = p.requestOffsets(ctx, request)
		}
		// A commit that races a rebalance goes through under the next generation.
		passing := errors.Is(err, kerr.IllegalGeneration) && tries < routineTries || errors.Is(err, kerr.RebalanceInProgress) ||
			errors.Is(err, kerr.ConcurrentTransactions) || errors.Is(err, kerr.CoordinatorLoadInProgress)
		log := p.in.log
		if tries < routineTries {
			log = slog.New(slog.DiscardHandler)
		}
		if !passing || retry.Pause(ctx, log, "the group coordinator", err, tries-1) != nil {
			return err
		}
	}
}

func (p *producer) offsetsOf(sealed []report) (topics []kmsg.TxnOffsetCommitRequestTopic) {
	latest := map[string]map[int32]*task.Checkpoint{} // a task may be there twice
	for _, r := range sealed {
		for topic := range r.work.Checkpoint.Offsets {
			if latest[topic] == nil {
				latest[topic] = map[int32]*task.Checkpoint{}
			}
			latest[topic][r.task.partition] = &r.work.Checkpoint
		}
	}
	for name, checkpoints := range latest {
		topic := kmsg.NewTxnOffsetCommitRequestTopic()
		topic.Topic, topic.TopicID = name, p.in.topics.IDs[name]
		for number, c := range checkpoints {
			partition := kmsg.NewTxnOffsetCommitRequestTopicPartition()
			partition.Partition, partition.Offset, partition.Metadata = number, c.Offsets[name], new(sealOf(c, name))
			topic.Partitions = append(topic.Partitions, partition)
		}
		topics = append(topics, topic)
	}
	return topics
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

func (p *producer) requestOffsets(ctx context.Context, request *kmsg.TxnOffsetCommitRequest) error {
	response, err := request.RequestWith(ctx, p.client)
	for i := 0; err == nil && i < len(response.Topics); i++ {
		for _, partition := range response.Topics[i].Partitions {
			if partition.ErrorCode != 0 {
				err = kerr.ErrorForCode(partition.ErrorCode)
			}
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

// topicOf names the topic of an answer, which in newer versions has only its id.
func (p *producer) topicOf(answer *kmsg.TxnOffsetCommitResponseTopic) string {
	for name, id := range p.in.topics.IDs {
		if answer.Topic == "" && id == answer.TopicID {
			return name
		}
	}
	return answer.Topic
}
