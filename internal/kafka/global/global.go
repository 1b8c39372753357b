package global

import (
	"context"
	"fmt"
	"log/slog"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/acl"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/internal/task"
)

// LogID is the ID of a topic's task.GlobalLog.
func LogID(t kafka.Topic) string { return fmt.Sprintf("%s/%x", t.Cluster, t.ID[:]) }

// Describe describes the topic as it is now, and warns if it may lose rows. The caller sets Has.
func Describe(ctx context.Context, client *kgo.Client, logger *slog.Logger, topic string) (log task.GlobalLog, err error) {
	described, err := kafka.DescribeTopic(ctx, client, topic)
	if err != nil {
		return log, err
	}
	starts, ends, err := kafka.ListExtent(ctx, client, topic, kafka.HighWatermark)
	if err != nil {
		return log, err
	}
	log.ID = LogID(described)
	for partition := range int32(len(ends)) {
		log.Starts, log.Ends = append(log.Starts, starts[partition]), append(log.Ends, ends[partition])
	}

	config := kafka.DescribeConfigs(ctx, client, topic)[topic]
	switch policy := config.TopicConfig[kafka.CleanupPolicy]; {
	case retry.Transient(config.Err):
		return log, config.Err
	case config.Err != nil:
		seeds, _ := client.OptValue(kgo.SeedBrokers).([]string)
		logger.Warn("a global table's copy cannot be trusted once it is behind, as the topic's delete.retention.ms is not known", "topic", topic,
			"cause", acl.Explain(config.Err, seeds[0]))
		return log, nil //nolint:nilerr // the table can be loaded without the settings
	case policy != "compact":
		logger.Warn("a global table's topic is not just compacted, so retention will delete rows that still hold", "topic", topic, "policy", policy)
	}
	log.Tombstones, log.Tiered = config.TombstoneRetention(), config.Tiered()
	return log, nil
}

// A Follower applies a topic to a copy. It holds one fetch at a time.
type Follower struct {
	*task.GlobalCopy
	reader *kafka.Reader
	logger *slog.Logger
	behind map[int32]bool // the partitions that had more at their last fetch
}

// Follow starts where a copy stands. options and room are as for kafka.NewReader.
func Follow(c *task.GlobalCopy, log task.GlobalLog, logger *slog.Logger, options []kgo.Opt, room func() int64) (*Follower, error) {
	from := kafka.Offsets{}
	for partition, next := range c.Next {
		from.Set(c.Topic, int32(partition), next)
	}
	if log.Tiered {
		options = append(slices.Clip(options), kgo.FetchMaxWait(kafka.TieredFetchWait))
	}
	reader, err := kafka.NewReader(options, from, room)
	if err != nil {
		return nil, err
	}
	c.CaughtUp() // which does nothing if it lacks any records
	return &Follower{GlobalCopy: c, reader: reader, logger: logger, behind: map[int32]bool{}}, nil
}

// Poll applies one fetch, and calls applied after each partition's part with the number of
// its records and those of them that were left out. It returns nil if ctx ends first.
func (f *Follower) Poll(ctx context.Context, applied func(records int64, dropped map[task.Drop]task.Tally)) error {
	for _, b := range f.reader.Poll(ctx) {
		if len(b.Records) > 0 {
			records, dropped, err := f.apply(b)
			if err != nil {
				return err
			}
			applied(records, dropped)
		}
		if err := retry.Tolerate(f.logger, "a global table", b.Err); err != nil {
			return err
		}
	}
	return nil
}

func (f *Follower) apply(b kafka.Batch) (count int64, dropped map[task.Drop]task.Tally, err error) {
	records := make([]task.Record, len(b.Records))
	for i, r := range b.Records {
		records[i] = task.Record{Key: r.Key, Value: r.Value, Time: task.Timestamp(r.Timestamp), Offset: r.Offset, Control: r.Attrs.IsControl()}
		if !records[i].Control {
			count++
		}
	}
	last := kafka.ParseFingerprints(f.Rows().Fingerprint())
	last[b.Partition] = kafka.FingerprintOf(b.Records[len(b.Records)-1])
	f.Rows().SetFingerprint(last.String())
	if dropped, err = f.Apply(b.Partition, records); err != nil {
		return 0, nil, err
	}
	f.behind[b.Partition] = true
	if b.Next >= b.LastStable {
		delete(f.behind, b.Partition)
	}
	if len(f.behind) == 0 {
		f.CaughtUp()
	}
	return count, dropped, nil
}

// Close stops the reading, and leaves the copy as it is.
func (f *Follower) Close() { f.reader.Close() }
