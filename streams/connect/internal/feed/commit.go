package feed

import (
	"cmp"
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstreams/weir/internal/kafka/acl"
	"github.com/weirstreams/weir/internal/kafka/retry"
)

// Progress is what the group keeps for a partition. Metadata is UTF-8 text of at most 4,096 bytes.
type Progress struct {
	Partition int32
	Offset    int64
	Metadata  string
}

// Commit stores progress in the group, and succeeds only while no later tenure has begun.
// After an error it may be stored or not, until the tenure ends. So a sink whose
// guarantee rests on it returns the error, and one that only mirrors its offsets may go on.
func (t *Tenure) Commit(ctx context.Context, progress ...Progress) error {
	group := t.feed.link.AppID
	err := t.commit(ctx, progress)
	if err == nil {
		return nil
	}
	t.coordinator = nil
	err = fmt.Errorf("cannot commit to group %q: %w", group, acl.Denied(err, acl.Group(group), acl.Topic(t.feed.topic.Name, acl.Read)))
	if deposed(err) {
		return retry.Later(err)
	}
	return retry.Kafka(err)
}

// commit asks once. The client would ask again on a new connection, and the first
// request could then arrive late, and undo a later commit of the same generation.
func (t *Tenure) commit(ctx context.Context, progress []Progress) error {
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Group, request.MemberID, request.Generation = t.feed.link.AppID, t.member, t.generation
	topic := kmsg.NewOffsetCommitRequestTopic()
	topic.Topic, topic.TopicID = t.feed.topic.Name, t.feed.topic.ID
	for _, p := range progress {
		partition := kmsg.NewOffsetCommitRequestTopicPartition()
		partition.Partition, partition.Offset, partition.Metadata = p.Partition, p.Offset, &p.Metadata
		topic.Partitions = append(topic.Partitions, partition)
	}
	request.Topics = append(request.Topics, topic)

	if t.coordinator == nil {
		found := kadm.NewClient(t.admin).FindGroupCoordinators(ctx, request.Group)[request.Group]
		if found.Err != nil {
			return found.Err
		}
		t.coordinator = t.admin.Broker(int(found.NodeID))
	}
	response, err := request.RequestWith(ctx, t.coordinator)
	if err != nil {
		return err
	}
	for _, topic := range response.Topics {
		for _, partition := range topic.Partitions {
			err = cmp.Or(err, kerr.ErrorForCode(partition.ErrorCode))
		}
	}
	return err
}
