package kafkaio

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// PollInterval is the time between two looks at something that is awaited.
const PollInterval = 100 * time.Millisecond

// Connect returns a client that loads input and reads committed output.
func Connect(brokers []string, more ...kgo.Opt) (*kgo.Client, error) {
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(brokers...),
		// The outputs appear while this client already looks for them.
		kgo.MetadataMinAge(PollInterval),

		kgo.ProducerBatchCompression(kgo.Lz4Compression()),
		kgo.MaxBufferedRecords(100_000),
		// A broker that has just restarted may not know the topics yet.
		kgo.UnknownTopicRetries(-1),

		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		// Only its marker shows that a reader has passed a transaction's end.
		kgo.KeepControlRecords(),
		kgo.FetchMaxWait(PollInterval),
		kgo.FetchMaxPartitionBytes(4 << 20),
	}, more...)...)
	if err != nil {
		return nil, fmt.Errorf("brokers %v: %w", brokers, err)
	}
	return client, nil
}

// Sleep waits, and returns why ctx has ended if it has.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return context.Cause(ctx)
}
