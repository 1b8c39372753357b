package topics

import (
	"cmp"
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/global"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/internal/task"
)

// ApplyGlobal is GlobalCopy.Apply for a fetch, which has at least one record. The copy's
// store gets the fingerprint of the last.
func ApplyGlobal(c *task.GlobalCopy, p kgo.FetchPartition) (map[task.Drop]task.Tally, error) {
	records := make([]task.Record, len(p.Records))
	for i, r := range p.Records {
		records[i] = task.Record{Key: r.Key, Value: r.Value, Time: task.Timestamp(r.Timestamp), Offset: r.Offset, Control: r.Attrs.IsControl()}
	}
	last := kafka.ParseFingerprints(c.Rows().Fingerprint())
	last[p.Partition] = kafka.FingerprintOf(p.Records[len(p.Records)-1])
	c.Rows().SetFingerprint(last.String())
	return c.Apply(p.Partition, records)
}

// Offsets goes once the runtime uses kafka.ListOffsets.
func Offsets(listed kadm.ListedOffsets, err error) (kadm.ListedOffsets, error) {
	if err = cmp.Or(err, listed.Error()); err != nil {
		return nil, retry.Kafka(fmt.Errorf("cannot list offsets: %w", err))
	}
	return listed, nil
}

// GlobalLog goes once the runtime uses package global.
func (k *Keeper) GlobalLog(ctx context.Context, topic string) (task.GlobalLog, error) {
	return global.Describe(ctx, k.inventory.Client, k.inventory.Log, topic)
}
