package kafka

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kgo"
)

// This file goes once the runtime uses Reader, Producer and ListPartitionOffsets.

type Unpacker = decompressor

var (
	NewUnpacker         = newDecompressor
	RecordsFrom         = recordsFrom
	FetchError          = fetchError
	TransactionVersions = transactionVersions
)

func (d *decompressor) Options() []kgo.Opt { return d.options() }

func (d *decompressor) Poll(ctx context.Context, client *kgo.Client) kgo.Fetches {
	fetches := client.PollFetches(ctx)
	d.reset()
	for _, fetch := range fetches {
		for _, topic := range fetch.Topics {
			for i, p := range topic.Partitions {
				if errors.Is(p.Err, errNoRoom) {
					topic.Partitions[i].Err = nil
				}
			}
		}
	}
	return fetches
}

func Ends(ctx context.Context, client *kgo.Client, partitions map[string][]int32, found func(string, int32, int64)) error {
	return each(ctx, client, LastStable, partitions, found)
}

func HighWatermarks(ctx context.Context, client *kgo.Client, partitions map[string][]int32, found func(string, int32, int64)) error {
	return each(ctx, client, HighWatermark, partitions, found)
}

func each(ctx context.Context, client *kgo.Client, bound Bound, partitions map[string][]int32, found func(string, int32, int64)) error {
	all, err := ListPartitionOffsets(ctx, client, bound, partitions)
	for topic, offsets := range all {
		for partition, offset := range offsets {
			found(topic, partition, offset)
		}
	}
	return err
}
