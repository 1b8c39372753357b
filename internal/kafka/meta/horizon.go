package meta

import (
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// TombstoneLife is how long a changelog keeps a deletion, unless a horizon says less.
	TombstoneLife = 7 * 24 * time.Hour

	// LeastTombstoneLife is the shortest on which an app runs, as a restore must end within it.
	LeastTombstoneLife = time.Hour
)

// A Horizon records a spell in which a changelog kept its tombstones for less than
// TombstoneLife. A copy of a store that has not come as far may have missed a deletion.
//
// It is written open before the setting is fixed, and closed after that, so no
// crash leaves the setting right and the spell forgotten. On a cluster that does
// not take the setting, the one with the life that the cluster gives stays open.
type Horizon struct {
	ID        string          `json:"id"` // random, so that closing one spell cannot close the next
	Changelog string          `json:"changelog"`
	Life      time.Duration   `json:"life,omitempty"`    // of a tombstone in the spell; 0 if not known
	Offsets   map[int32]int64 `json:"offsets,omitempty"` // by partition; none while it is open
}

// Open reports whether the spell may not have ended.
func (h Horizon) Open() bool { return len(h.Offsets) == 0 }

// Record returns the horizon as a record for the meta topic.
func (h Horizon) Record(topic string) *kgo.Record {
	return entry{Horizon: &h}.record(topic, "horizon/"+h.Changelog+"/"+h.ID)
}

// Horizon returns the least offset from which a replay of a changelog's partition
// is sure to meet every deletion, into a store that is younger than Tombstones.
// A replay into an empty store needs none.
func (c Contents) Horizon(changelog string, partition int32) (offset int64) {
	for _, h := range c.Horizons {
		switch {
		case h.Changelog != changelog:
		case h.Open() && h.Life == 0:
			return math.MaxInt64
		default:
			offset = max(offset, h.Offsets[partition])
		}
	}
	return offset
}

// Tombstones returns how long a changelog now keeps a deletion.
func (c Contents) Tombstones(changelog string) time.Duration {
	life := TombstoneLife
	for _, h := range c.Horizons {
		if h.Changelog == changelog && h.Open() {
			life = min(life, h.Life)
		}
	}
	return life
}
