package meta

import (
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// TombstoneRetention is how long a changelog keeps a deletion, unless a retention gap says less.
	TombstoneRetention = 7 * 24 * time.Hour

	// MinTombstoneRetention is the shortest on which an app runs, as a restore must end within it.
	MinTombstoneRetention = time.Hour
)

// A RetentionGap records a period in which a changelog kept its tombstones for less than
// TombstoneRetention. A copy of a store that has not come as far may have missed a deletion.
//
// It is written open before the setting is fixed, and closed after that, so no
// crash leaves the setting right and the period forgotten. On a cluster that does
// not take the setting, the one with the retention that the cluster gives stays open.
type RetentionGap struct {
	ID        string          `json:"id"` // random, so that closing one period cannot close the next
	Changelog string          `json:"changelog"`
	Retention time.Duration   `json:"life,omitempty"`    // of a tombstone in the period; 0 if not known
	Offsets   map[int32]int64 `json:"offsets,omitempty"` // by partition; none while it is open
}

// Open reports whether the period may not have ended.
func (gap RetentionGap) Open() bool { return len(gap.Offsets) == 0 }

// Record returns the retention gap as a record for the meta topic.
func (gap RetentionGap) Record(topic string) *kgo.Record {
	return entry{RetentionGap: &gap}.record(topic, "horizon/"+gap.Changelog+"/"+gap.ID)
}

// SafeOffset returns the least offset from which a replay of a changelog's partition
// is sure to meet every deletion, into a store that is younger than Tombstones.
// A replay into an empty store needs none.
func (c Contents) SafeOffset(changelog string, partition int32) (offset int64) {
	for _, gap := range c.RetentionGaps {
		switch {
		case gap.Changelog != changelog:
		case gap.Open() && gap.Retention == 0:
			return math.MaxInt64
		default:
			offset = max(offset, gap.Offsets[partition])
		}
	}
	return offset
}

// Tombstones returns how long a changelog now keeps a deletion.
func (c Contents) Tombstones(changelog string) time.Duration {
	retention := TombstoneRetention
	for _, gap := range c.RetentionGaps {
		if gap.Changelog == changelog && gap.Open() {
			retention = min(retention, gap.Retention)
		}
	}
	return retention
}
