package flow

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

// rests says until when keys rest, by their canonical bytes.
type rests struct {
	clock func() time.Time // nil if no key is to rest
	began time.Time        // the current flush
	until map[string]time.Time
}

// begin starts a flush, and ends the rests that are over.
func (r *rests) begin() {
	if r.clock != nil {
		r.began = r.clock()
		maps.DeleteFunc(r.until, func(_ string, until time.Time) bool { return !until.After(r.began) })
	}
}

func (r *rests) has(id string) bool {
	_, ok := r.until[id]
	return ok
}

// settled is told the bytes that a key wrote, or would have had they fit.
func (r *rests) settled(id string, bytes int) {
	if bytes <= cheapBytes || r.clock == nil {
		return
	}
	if r.until == nil {
		r.until = map[string]time.Time{}
	}
	now := r.clock()
	rest := time.Duration((bytes-cheapBytes)>>20)*restPerMiB + restPerSettle*now.Sub(r.began)
	r.until[id] = now.Add(min(rest, longestRest))
}
