package admin

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
)

const largestBatch = 64 << 20 // once unpacked

// fetch returns some records from an offset on, markers and aborted ones too, and
// the bytes that they took.
func (c *Client) fetch(ctx context.Context, topic string, partition int32, offset int64) ([]*kgo.Record, int, error) {
	fetched, err := ask(ctx, func() (kafka.Fetched, error) {
		described, err := kafka.DescribeTopic(ctx, c.client, topic)
		if err != nil {
			return kafka.Fetched{}, err
		}
		return kafka.Fetch{Topic: described, Partition: partition, From: offset}.Do(ctx, c.client)
	})
	if err != nil {
		return nil, fetched.Bytes, fmt.Errorf("cannot read topic %q partition %d: %w", topic, partition, needs(err, "Read", "topic", topic))
	}
	return fetched.Records, fetched.Bytes, nil
}
