package table

import (
	"maps"
	"time"
)

// A key that writes much holds up its commit, and with it every other key. Were
// it written at each change, a busy one would hold up every commit. So it is throttled:
// it stays dirty for a time in proportion to its cost, and its changes merge.
const (
	cheapBytes    = 8 << 20
	pausePerMiB   = 100 * time.Millisecond // for the commit, whose time is not known here
	pausePerFlush = 2
	longestPause  = 30 * time.Second
)

// throttle holds the keys that are paused, by their canonical bytes.
type throttle struct {
	clock func() time.Time // nil if no key is to be throttled
	began time.Time        // the current flush
	keys  map[string]pause
}

// begin starts a flush, and ends the pauses that are over.
func (r *throttle) begin(inputWaits bool) {
	if r.clock != nil {
		r.began = r.clock()
		maps.DeleteFunc(r.keys, func(_ string, k pause) bool {
			return !k.most.After(r.began) || !inputWaits && !k.least.After(r.began)
		})
	}
}

func (r *throttle) has(id []byte) bool {
	_, ok := r.keys[string(id)]
	return ok
}

// flushed is told the bytes that a key wrote, or would have had they fit.
func (r *throttle) flushed(id []byte, bytes int) {
	if bytes <= cheapBytes || r.clock == nil {
		return
	}
	if r.keys == nil {
		r.keys = map[string]pause{}
	}
	now := r.clock()
	least := time.Duration((bytes-cheapBytes)>>20)*pausePerMiB + pausePerFlush*now.Sub(r.began)
	r.keys[string(id)] = pause{now.Add(least), now.Add(longestPause)}
}

// A pause lasts until its least time, and on to its most while input is waiting:
// other keys are queued there, and perhaps more changes to this one.
type pause struct{ least, most time.Time }
