package table

import (
	"maps"
	"time"
)

// A key that writes much holds up its commit, and with it every other key. Were
// it written at each change, a busy one would hold up every commit. So it rests:
// it stays owed for a time in proportion to its cost, and its changes merge.
const (
	cheapBytes    = 8 << 20
	restPerMiB    = 100 * time.Millisecond // for the commit, whose time is not known here
	restPerSettle = 2
	longestRest   = 30 * time.Second
)

// rests holds the keys that rest, by their canonical bytes.
type rests struct {
	clock func() time.Time // nil if no key is to rest
	began time.Time        // the current flush
	keys  map[string]rest
}

// begin starts a flush, and ends the rests that are over.
func (r *rests) begin(inputWaits bool) {
	if r.clock != nil {
		r.began = r.clock()
		maps.DeleteFunc(r.keys, func(_ string, k rest) bool {
			return !k.most.After(r.began) || !inputWaits && !k.least.After(r.began)
		})
	}
}

func (r *rests) has(id []byte) bool {
	_, ok := r.keys[string(id)]
	return ok
}

// settled is told the bytes that a key wrote, or would have had they fit.
func (r *rests) settled(id []byte, bytes int) {
	if bytes <= cheapBytes || r.clock == nil {
		return
	}
	if r.keys == nil {
		r.keys = map[string]rest{}
	}
	now := r.clock()
	least := time.Duration((bytes-cheapBytes)>>20)*restPerMiB + restPerSettle*now.Sub(r.began)
	r.keys[string(id)] = rest{now.Add(least), now.Add(longestRest)}
}

// A rest lasts until its least time, and on to its most while input is waiting:
// other keys are queued there, and perhaps more changes to this one.
type rest struct{ least, most time.Time }
