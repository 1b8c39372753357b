package workload

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

const pollInterval = 100 * time.Millisecond

type partition struct {
	topic  string
	number int32
}

// offsetLister is one of kadm's List...Offsets methods.
type offsetLister func(ctx context.Context, topics ...string) (kadm.ListedOffsets, error)

// listOffsets leaves out a topic that does not exist, and waits for a partition
// that has no leader.
func listOffsets(ctx context.Context, list offsetLister, topics []string) (map[partition]int64, error) {
	for {
		listed, err := list(ctx, topics...)
		offsets := make(map[partition]int64)
		listed.Each(func(o kadm.ListedOffset) {
			switch {
			case o.Err == nil:
				offsets[partition{o.Topic, o.Partition}] = o.Offset
			case !errors.Is(o.Err, kerr.UnknownTopicOrPartition):
				err = o.Err
			}
		})
		if err == nil {
			return offsets, nil
		}
		if !retriable(err) || pause(ctx) != nil {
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

func pause(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(pollInterval):
		return nil
	}
}
