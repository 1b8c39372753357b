package kafka

import (
	"cmp"
	"context"
	"math"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Pending reports whether a consumer of committed records and markers may now get any
// from a position on. Offsets cannot tell, as those before the end may be aborted or
// compacted away, and a consumer does not show a fetch that brought nothing. Even with
// an error, it returns the offset before which there is none.
func Pending(ctx context.Context, client *kgo.Client, topic string, partition int32, position int64) (next int64, pending bool, err error) {
	topics, err := kadm.NewClient(client).ListTopicsWithInternal(ctx, topic)
	if err = cmp.Or(err, topics[topic].Err); err != nil {
		return position, false, err
	}
	// A new leader refuses this question until it has caught up, while it answers a fetch with nothing.
	end := int64(math.MaxInt64)
	if err := Ends(ctx, client, map[string][]int32{topic: {partition}}, func(_ string, _ int32, at int64) { end = at }); err != nil {
		return position, false, err
	}
	for position < end {
		fetched, err := Fetch{Topic: topics[topic], Partition: partition, From: position, Committed: true}.Do(ctx, client)
		// An empty answer proves nothing: tiered storage gives one when it is slow.
		if err != nil || len(fetched.Records) > 0 || fetched.Next <= position {
			return position, err == nil, err
		}
		position = fetched.Next
	}
	return position, false, nil
}
