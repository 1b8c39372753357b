package runtime

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/protocol"
)

// checkTombstones returns a plan.StaleError if a table's input may have lost a deletion that the task has
// not seen. Kafka leaves only a gap in the offsets, as it does for any record that compaction takes.
// So it takes both such a gap, and unread records that may be older than the topic keeps a tombstone.
func (r *recovery) checkTombstones(ctx context.Context, id protocol.TaskID, resume protocol.Resumption) error {
	now := time.Now()
	for topic, read := range resume.From.Read {
		kept, compacted := r.topics.Tombstones[topic]
		reread := r.topics.Manifest.Reread[topic]
		unread := now.Sub(time.UnixMilli(max(read.CaughtUp, reread)))
		// What is about to be built anew has no row that a lost tombstone would leave behind.
		anew := reread > read.CaughtUp && resume.From.Version != r.Plan.Change.Version
		_, moved := resume.MovedFrom[topic]
		if !compacted || unread <= kept || moved || anew || resume.From.Offsets[topic] == 0 {
			continue
		}
		rest, gap := kafka.PartitionRange(topic, id.Partition, resume.From.Offsets[topic], resume.Ends[topic]), false
		err := r.retry(ctx, "the unread records of task "+id.String(), func(ctx context.Context) (err error) {
			gap, err = hasGap(ctx, r.env, rest, id.Partition)
			return err
		})
		if err == nil && gap {
			err = &plan.StaleError{Topic: topic, At: now.UnixMilli(), Cause: fmt.Sprintf(
				"keeps a tombstone for %v, and partition %d has been compacted in the %v since it was last read to its end, so deletions may have been missed",
				kept, id.Partition, unread.Round(time.Second))}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func hasGap(ctx context.Context, e *env, unread kafka.Range, partition int32) (gap bool, err error) {
	unread.Markers = true
	next := unread.From[partition]
	err = kafka.ReadRange(ctx, append(fetchOptions(e), kgo.FetchIsolationLevel(kgo.ReadUncommitted())), unread, func(records []*kgo.Record) error {
		for _, record := range records {
			if gap = record.Offset != next; gap {
				return kafka.ErrStop
			}
			next++
		}
		return nil
	})
	return gap, err
}
