package kafkaio

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// A Partition is one of a topic.
type Partition struct {
	Topic  string
	Number int32
}

// A Lister is one of kadm's List...Offsets methods.
type Lister func(ctx context.Context, topics ...string) (kadm.ListedOffsets, error)

// Offsets leaves out a topic that does not exist, and waits for a partition
// that has no leader.
func Offsets(ctx context.Context, list Lister, topics []string) (map[Partition]int64, error) {
	for {
		listed, err := list(ctx, topics...)
		offsets := make(map[Partition]int64)
		listed.Each(func(o kadm.ListedOffset) {
			switch {
			case o.Err == nil:
				offsets[Partition{o.Topic, o.Partition}] = o.Offset
			case !errors.Is(o.Err, kerr.UnknownTopicOrPartition):
				err = o.Err
			}
		})
		if err == nil {
			return offsets, nil
		}
		if !retriable(err) || Sleep(ctx, PollInterval) != nil {
			return nil, fmt.Errorf("listing the offsets of %v: %w", topics, err)
		}
	}
}

func retriable(err error) bool {
	// ShardErrors does not unwrap.
	if shards, ok := errors.AsType[*kadm.ShardErrors](err); ok && len(shards.Errs) > 0 {
		err = shards.Errs[0].Err
	}
	return kerr.IsRetriable(err)
}
