package clickhouse

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/streams/connect/internal/feed"
)

// A record's version orders it among all of its topic's: by offset within a partition, and by
// time between two. Offsets alone would freeze a key that moves, as when partitions are added.
//
// The version is the offset plus 2^20 for each millisecond of the partition's clock, which is the
// latest timestamp there so far. So a billion offsets weigh as much as a second.
const (
	clockShift = 20

	// leastVersion is above any offset, and below the version of any record after 2004.
	leastVersion = 1 << 60
)

// A clock is a partition's, before some offset. It never goes back.
type clock struct {
	Time int64 `json:"clock,omitempty"`

	// From offset FloorFrom on the time is at least Floor. The table may have rows that were
	// given such a time by records that compaction has removed since.
	Floor     int64 `json:"floor,omitempty"`
	FloorFrom int64 `json:"floorFrom,omitempty"`
}

// version moves the clock to a record. A timestamp counts for no more than now, or one
// from the future would leave the partition ahead of the others for good.
func (c *clock) version(r *kgo.Record, now int64) int64 {
	c.Time = max(c.Time, min(task.Timestamp(r.Timestamp), now), leastVersion>>clockShift)
	if r.Offset >= c.FloorFrom {
		c.Time, c.Floor, c.FloorFrom = max(c.Time, c.Floor), 0, 0
	}
	return c.Time<<clockShift + r.Offset
}

// rank has a mirror that is versioned by its offsets get versions in their place, once offsets no longer order a key's records.
func (w *writer) rank(ctx context.Context, gen *feed.Generation, batches []feed.Batch) error {
	if w.table.mode != Mirror || w.table.versionedBy() != offsetColumn {
		return nil
	}
	moves, err := gen.KeysMove(ctx, batches)
	for _, p := range w.partitions {
		p.metadata.Ranked = p.metadata.Ranked || moves || w.seen.version >= leastVersion
	}
	return err
}
