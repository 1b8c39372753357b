package meta

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
)

// A Reader reads a meta topic. It keeps nothing between reads, so it cannot be
// misled by a cluster that is restored from a backup.
type Reader struct {
	Topic   string
	Client  *kgo.Client
	Options []kgo.Opt // for kafka.ReadRange
}

// End returns the offset that the topic's next record will have.
func (r *Reader) End(ctx context.Context) (int64, error) {
	ends, err := kafka.ListPartitionOffsets(ctx, r.Client, kafka.HighWatermark, map[string][]int32{r.Topic: {0}})
	return ends[r.Topic][0], err
}

// Read returns the contents as of the call. If it reads committed records, it
// waits for every transaction that has written a checkpoint to end, so a task's
// last owner has then either committed or lost the chance.
//
// It reads back from the end, in ever longer steps, until it has a snapshot and all that follows it.
func (r *Reader) Read(ctx context.Context) (Contents, error) {
	end, err := r.End(ctx)
	if err != nil {
		return Contents{}, err
	}
	latest := latestRecords{}
	var base Contents
	for from, step := end, int64(2*SnapshotEvery); from > base.Next; step *= 8 {
		unread := kafka.PartitionRange(r.Topic, 0, max(base.Next, from-step), from)
		from = unread.From[0]
		if err := kafka.ReadRange(ctx, r.Options, unread, latest.add); err != nil {
			return Contents{}, err
		}
		if base, err = latest.snapshot(); err != nil {
			return Contents{}, err
		}
	}
	return latest.onTopOf(base, end)
}

// latestRecords are the last record of each key, of those that have been read.
type latestRecords map[string]*kgo.Record

func (l latestRecords) add(records []*kgo.Record) error {
	for _, r := range records {
		known := l[string(r.Key)]
		if known == nil || known.Offset < r.Offset {
			l[string(r.Key)] = r
		}
	}
	return nil
}

// snapshot returns the contents that the latest snapshot holds, which are empty if there is none.
func (l latestRecords) snapshot() (Contents, error) {
	record := l[snapshotKey]
	if record == nil {
		return Contents{}, nil
	}
	e, err := decode(record)
	if err != nil || e.Snapshot == nil {
		return Contents{}, err
	}
	return Contents{Manifest: e.Manifest, Replay: e.Replay, RetentionGaps: e.Snapshot.RetentionGaps, Checkpoints: e.Snapshot.Checkpoints, Next: e.Snapshot.Next}, nil
}

// onTopOf returns the contents at the end of the topic, given those at an earlier offset.
func (l latestRecords) onTopOf(c Contents, end int64) (Contents, error) {
	byOffset := func(a, b *kgo.Record) int { return cmp.Compare(a.Offset, b.Offset) }
	for _, record := range slices.SortedFunc(maps.Values(l), byOffset) { // which decides between rival manifests
		if record.Offset < c.Next {
			continue
		}
		e, err := decode(record)
		if err != nil {
			return Contents{}, err
		}
		c.set(string(record.Key), e)
	}
	c.snapshotAt, c.Next = c.Next, end
	return c, nil
}
