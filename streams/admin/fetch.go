package admin

import (
	"cmp"
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
)

const largestBatch = 64 << 20 // once unpacked

// fetch returns some records from an offset on, markers and aborted ones too, and
// the bytes that they took.
func (c *cluster) fetch(ctx context.Context, topic string, partition int32, offset int64) ([]*kgo.Record, int, error) {
	var sight kafka.Fetched
	described, stale := c.topics[topic], false
	err := retrying(ctx, func() (err error) {
		if stale { // The leader may have moved.
			now, err := c.admin.ListTopics(kadm.WithAuthorizedOps(ctx), topic)
			if err = cmp.Or(err, now.Error()); err != nil {
				return err
			}
			described = now[topic]
		}
		stale = true
		sight, err = kafka.Fetch{Topic: described, Partition: partition, From: offset}.Do(ctx, c.client)
		return err
	})
	if err != nil {
		return nil, sight.Bytes, fmt.Errorf("cannot read topic %q partition %d: %w", topic, partition, needs(err, "Read", "topic", topic))
	}
	return sight.Records, sight.Bytes, nil
}
