package state

import (
	"fmt"
	"slices"
)

// An openLayer holds a store's writes since the last seal. A scan needs order, so it
// freezes the buffer into a run.
type openLayer struct {
	buffer      buffer
	frozen      runs
	frozenBytes int64
	refused     error // the first write that it could not take
	savepoints  []savepoint
}

// A savepoint is the open layer as it stood at one moment. Runs never change and the
// buffer only grows, so a list and a count say it all.
type savepoint struct {
	frozen   runs
	buffered int // rows; 0 once a freeze has moved them into frozen
	refused  error
}

// Savepoint marks the open layer, so that later writes can be taken back. It copies
// nothing. Savepoints nest, and each must be ended by [Store.Release] before a seal.
func (o *openLayer) Savepoint() {
	o.savepoints = append(o.savepoints, savepoint{o.frozen, len(o.buffer.offsets), o.refused})
}

// Release ends the latest savepoint, and keeps the writes that have not been rolled back.
func (o *openLayer) Release() {
	o.savepoints = slices.Delete(o.savepoints, len(o.savepoints)-1, len(o.savepoints))
}

// Rollback takes back the writes since the latest savepoint. None reaches the changelog.
func (o *openLayer) Rollback() {
	to := o.savepoints[len(o.savepoints)-1]
	o.frozen, o.frozenBytes, o.refused = to.frozen, to.frozen.size(), to.refused
	if b := &o.buffer; len(b.offsets) > to.buffered {
		b.rows, b.offsets = b.rows[:b.offsets[to.buffered]], b.offsets[:to.buffered]
		o.freeze() // which drops the index, and spares each rollback the building of another
	}
}

// freeze sorts the buffer into runs, and empties it. No run spans a savepoint until
// that has taken the runs before it.
func (o *openLayer) freeze() {
	if len(o.buffer.offsets) == 0 && o.buffer.indexed == 0 {
		return
	}
	done := 0
	freezeUpTo := func(end int) {
		if end > done {
			o.frozen = append(slices.Clip(o.frozen), o.buffer.sorted(done, end)).compacted(largestRun, true)
			o.frozenBytes, done = o.frozen.size(), end
		}
	}
	for i := range o.savepoints {
		if at := &o.savepoints[i]; at.buffered > 0 {
			freezeUpTo(at.buffered)
			at.frozen, at.buffered = o.frozen, 0
		}
	}
	freezeUpTo(len(o.buffer.offsets))
	o.buffer.empty()
}

// OpenBytes returns the memory that the open layer takes.
func (o *openLayer) OpenBytes() int {
	size := len(o.buffer.rows) + rowOverhead*len(o.buffer.offsets) + int(o.frozenBytes)
	if o.refused != nil {
		size++ // there must be a seal, to report it
	}
	return size
}

// refusal returns the reason, if any, why the open layer cannot take a write.
func (o *openLayer) refusal(key, value []byte) error {
	var reason string
	switch {
	case len(key) > largestKey:
		reason = fmt.Sprintf("the key takes %d bytes, and a store holds none over %d (1 MiB); choose a shorter key", len(key), largestKey)
	case len(value) > largestValue:
		reason = fmt.Sprintf("the value takes %d bytes, and a store holds none over %d (1 GiB); spread it over several keys", len(value), largestValue)
	case isOwn(key) || isOwn(value):
		reason = "keys and values that start with byte 0xff are the store'o own; start them with a tag"
	case int64(len(o.buffer.rows))+o.frozenBytes > largestOpen:
		return errCommitTooLarge
	default:
		return nil
	}
	return &RowError{Key: slices.Clone(key), reason: reason}
}
