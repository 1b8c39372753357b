package admin

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/streams/internal/replay"
)

const largestBatch = 64 << 20 // once unpacked

// fetch returns some records from an offset on, markers and aborted ones too, and
// the bytes that they took.
func (c *cluster) fetch(ctx context.Context, topic string, partition int32, offset int64) ([]*kgo.Record, int, error) {
	sight, err := replay.Glance{Topic: c.topics[topic], Partition: partition, From: offset}.Take(ctx, c.kafka)
	if err != nil {
		return nil, sight.Bytes, fmt.Errorf("cannot read topic %q partition %d: %w", topic, partition, needs(err, "Read", "topic", topic))
	}
	return sight.Records, sight.Bytes, nil
}
