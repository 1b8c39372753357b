package meta

import (
	"math"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A Horizon records a spell in which a changelog kept its tombstones too briefly.
// A copy of a store that has not come as far may have missed a deletion.
//
// It is written open before the setting is mended, and closed after that, so no
// crash leaves the setting right and the spell forgotten.
type Horizon struct {
	ID        string          `json:"id"` // random, so that closing one spell cannot close the next
	Changelog string          `json:"changelog"`
	Offsets   map[int32]int64 `json:"offsets,omitempty"` // by partition; none while it is open
}

// Open reports whether the spell may not have ended.
func (h Horizon) Open() bool { return len(h.Offsets) == 0 }

// Record returns the horizon as a record for the meta topic.
func (h Horizon) Record(topic string) *kgo.Record {
	return entry{Horizon: &h}.record(topic, "horizon/"+h.Changelog+"/"+h.ID)
}

// Horizon returns the least offset from which a replay of a changelog's partition
// is sure to meet every deletion. A replay into an empty store needs none.
func (c Contents) Horizon(changelog string, partition int32) (offset int64) {
	for _, h := range c.Horizons {
		switch {
		case h.Changelog != changelog:
		case h.Open():
			return math.MaxInt64
		default:
			offset = max(offset, h.Offsets[partition])
		}
	}
	return offset
}
