package topics

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/internal/task"
)

// A Start says where a new app begins in its streams. The zero value is the start of each log.
type Start struct {
	Earliest bool // the same, and the user knows that older records are gone
	End      bool
	Time     time.Time
	Group    string
}

// chooseStarts returns where an app that has never run begins, if not at the start of a log. A
// table is always read whole, since any of its rows may be needed.
func (s *survey) chooseStarts(ctx context.Context) (starts kafka.Offsets, err error) {
	var streams []string
	for _, source := range s.sources() {
		if !source.Table {
			streams = append(streams, source.Name)
		}
	}
	switch starts = (kafka.Offsets{}); {
	case s.current.Revision > 0 || len(streams) == 0:
		return nil, nil
	case s.predecessor != nil:
		s.followPredecessor(starts)
	case s.Start.End:
		starts, err = kafka.ListOffsets(ctx, s.Client, kafka.LastStable, streams...)
	case !s.Start.Time.IsZero():
		starts, err = s.offsetsAtTime(ctx, streams)
	case s.Start.Group != "":
		starts, err = s.offsetsOfGroup(ctx, streams)
	}
	return starts, err
}

func (s *survey) offsetsAtTime(ctx context.Context, streams []string) (kafka.Offsets, error) {
	listed, err := kadm.NewClient(s.Client).ListOffsetsAfterMilli(ctx, max(0, s.Start.Time.UnixMilli()), streams...)
	if err == nil {
		err = listed.Error()
	}
	if err != nil {
		return nil, retry.Kafka(fmt.Errorf("cannot find the offsets at %v: %w", s.Start.Time, err))
	}
	starts := kafka.Offsets{}
	listed.Each(func(o kadm.ListedOffset) { starts.Set(o.Topic, o.Partition, o.Offset) })
	return starts, nil
}

func (s *survey) offsetsOfGroup(ctx context.Context, streams []string) (kafka.Offsets, error) {
	group := s.Start.Group
	described, err := kafka.DescribeGroup(ctx, s.Client, group)
	if err != nil {
		return nil, err
	}
	if len(described.Members) > 0 {
		return nil, fmt.Errorf("Config.Start names group %q, which still has members, so both would process what follows its offsets; stop them, and start again once they have left it", group)
	}
	committed, err := kafka.GroupOffsets(ctx, s.Client, group)
	if err != nil {
		return nil, err
	}
	starts := kafka.Offsets{}
	for _, topic := range streams {
		for partition, o := range committed[topic] {
			if first := s.starts[topic][partition]; o.At < first {
				return nil, fmt.Errorf("%w: Config.Start names group %q, which stands at offset %d of topic %q partition %d, and that now starts at %d; move the group's offset there to go on without those records",
					kafka.ErrDataLoss, group, o.At, topic, partition, first)
			}
			starts.Set(topic, partition, o.At)
		}
	}
	if len(starts) == 0 {
		return nil, fmt.Errorf("Config.Start names group %q, which has no offsets on %q; correct its name, or choose another start", group, streams)
	}
	return starts, nil
}

// followPredecessor begins where the last generation did, whatever Start says now, or the new one would
// lack its state. Of an input of which nothing is kept it begins where that one stands.
func (s *survey) followPredecessor(starts kafka.Offsets) {
	for _, source := range s.sources() {
		record := s.predecessor.Manifest.Topics[source.Name]
		if source.Table || !record.Is(s.found[source.Name].ID) {
			continue
		}
		for partition := range s.found[source.Name].Partitions {
			c := s.predecessor.checkpoints.Input(task.TopicPartition{Topic: source.Name, Partition: partition})
			switch began, chosen := record.Starts[partition]; {
			case c != nil && !source.Stateful:
				starts.Set(source.Name, partition, c.Offsets[source.Name])
			case chosen && !s.Start.Earliest:
				starts.Set(source.Name, partition, began)
			}
		}
	}
}
