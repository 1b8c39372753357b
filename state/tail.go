package state

import "time"

// The tail is what the changelogs hold beyond the disk, and so what a restart
// after a crash must replay. It is weighed in bytes, with recordWeight more for
// each record. Saving more often would shorten it, but every few saves make
// Pebble rewrite the older rows among which the new ones fall.
const (
	recordWeight = 256

	longTail  = 160 << 20    // some 450,000 small rows, about half a second to replay
	shortTail = longTail / 8 // not worth a table of its own

	quietFor  = 300 * time.Millisecond
	saveGap   = 2 * time.Second // between saves that only a pause calls for
	saveEvery = 15 * time.Second
)

func (r *run) weight() int64 { return int64(len(r.rows)) + recordWeight*int64(len(r.offsets)) }

// A tail is the sum of all stores' tails at one moment.
type tail struct {
	weight       int64
	live         bool // a task has added to it, and not only a restore
	grown, saved time.Time
}

// due returns when the tail is to be saved, unless it grows before then. A restore
// alone may let it grow long: it has no output to delay, and is faster that way.
// Under a backlog commits lie seconds apart, which is no pause: the stores are busy.
func (t tail) due(busy bool) time.Time {
	latest := t.saved.Add(saveEvery)
	switch quiet := t.grown.Add(quietFor); {
	case t.weight >= longTail && t.live:
		return t.grown
	case t.weight < shortTail || busy || quiet.After(latest):
		return latest
	case t.weight < longTail && quiet.Before(t.saved.Add(saveGap)):
		return t.saved.Add(saveGap)
	default:
		return quiet
	}
}
