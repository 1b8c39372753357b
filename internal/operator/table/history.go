package table

import (
	"bytes"
	"maps"
	"slices"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/operator/timer"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/state"
)

const (
	// quietStream is how long a stream may be silent, in milliseconds, before a table keeps
	// no more than that much of its past for it.
	quietStream = 60 * 60 * 1000

	// jitter is how far behind its watermark a record still sees the rows of its own time,
	// with no grace. Several producers never write one partition in perfect order.
	jitter = 60 * 1000
)

// A lookupTime turns a table back to the time of a stream's record, and knows who may do so.
type lookupTime struct {
	asOf    int64
	readers []streamReader
	margin  int64 // that a History keeps beyond the earliest lookup
}

// A streamReader is a join that looks a table up as of its records' times.
type streamReader struct {
	earliest func() int64 // time that it may still ask for
	quiet    func() int64
}

// earliestLookup returns a time such that no reader will ask for an earlier one.
func (d *lookupTime) earliestLookup(tableTime int64) int64 {
	least := int64(task.Never)
	for _, r := range d.readers {
		earliest := r.earliest()
		if bound := task.Plus(tableTime, -quietStream); earliest < bound && r.quiet() >= quietStream {
			earliest = bound
		}
		least = min(least, earliest)
	}
	return least
}

// A LookupTimes is the tables from which one that a stream looks up is derived.
type LookupTimes []*lookupTime

// LookupTimesOf finds those for one of the step's parents, and has them keep all that the step may
// still look up: what held from the earliest time on.
func LookupTimesOf(scope *plan.Scope, parent int, earliest, quiet func() int64) (past LookupTimes) {
	for _, port := range scope.Roots(parent) {
		d := operator.As[interface{ lookupTime() *lookupTime }](port).lookupTime()
		d.readers, past = append(d.readers, streamReader{earliest, quiet}), append(past, d)
		if !scope.ReadsOwnTable() {
			d.margin = jitter
		}
	}
	return past
}

func (p LookupTimes) set(time int64) {
	for _, d := range p {
		d.asOf = time
	}
}

const (
	tagReplaced = 'p' // the last value that a store's key had before its present one
	tagEarlier  = 'q' // one before that, under the time at which it ceased to hold

	historyQueue = 0x80

	// forgottenAtOnce bounds the values that one piece of a timer removes.
	forgottenAtOnce = 256
)

// A History keeps the values that a table's store has replaced, for the streams that have
// yet to come to those times.
//
// As of a time, a key has the last value to arrive that is dated no later. So a value that
// comes out of order takes the place of all those that are dated after it.
//
// Its methods also serve a table that no stream looks up, and then only reach the store.
type History struct {
	lookupTime
	scope  *plan.Scope
	timers *timer.Queue // has each key with a past, by when some of that can go; nil if no stream looks the table up
	latest *task.Clock

	key, value []byte
}

// A replaced value held until some time. Any before it ended at since, or sooner.
type replaced struct {
	since, until int64
	value        []byte // nil if there was none
}

func openHistory(scope *plan.Scope) (h *History, err error) {
	h = &History{scope: scope, lookupTime: lookupTime{asOf: task.Never}}
	if scope.Stored && scope.LookedUpByStream() {
		h.latest = scope.Task.Time.Clock(scope.Name + "/history")
		h.timers, err = timer.NewQueue(scope, historyQueue, h.forgetUpTo, h.forget)
	}
	return h, err
}

func (h *History) forgetUpTo() int64 {
	return task.Plus(h.earliestLookup(min(h.latest.Now(), h.scope.Task.Time.Present())), -h.margin)
}

// wants reports whether keep must be told of a change at some time.
func (h *History) wants(time int64) bool {
	return h.timers != nil && (time > h.forgetUpTo() || time < h.latest.Now() && h.timers.Earliest() != task.Never)
}

// Before comes before a write to one of the store's keys.
func (h *History) Before(key []byte, time int64) error {
	if !h.wants(time) {
		return nil
	}
	old, err := h.scope.Store.Get(key)
	if err != nil {
		return err
	}
	return h.keep(key, bytes.Clone(old), time)
}

// keep is Before for a value that the caller has, and that is not the store's own memory.
func (h *History) keep(key, old []byte, time int64) error {
	last, known, err := h.lastReplaced(key)
	next := replaced{since: task.NoTime, until: time, value: old}
	switch {
	case err != nil || known && last.until == time || !known && time <= h.forgetUpTo():
		return err
	case !known:
		h.timers.Put(time, key, nil)
	case last.until < time:
		next.since = last.until
		h.value = task.AppendField(operator.AppendStamp(h.value[:0], 0), last.value)
		h.scope.Store.Put(h.earlierKey(key, last.until), h.value)
	default:
		next.since = min(last.since, time)
		next.value, err = h.supersede(key, time, last)
	}
	if err != nil {
		return err
	}
	h.latest.Observe(time)
	h.value = task.AppendField(operator.AppendStamp(operator.AppendStamp(h.value[:0], next.until), next.since), next.value)
	h.scope.Store.Put(h.replacedKey(key), h.value)
	return nil
}

// supersede removes the values that held at a time or later, and returns the first of them.
func (h *History) supersede(key []byte, time int64, last replaced) (first []byte, err error) {
	if last.since < time {
		return last.value, nil
	}
	var ends []int64
	first = last.value
	err = operator.ScanChanges(h.scope.Store, h.earlierKey(key, time), func(until, _ int64, value []byte) error {
		if len(ends) == 0 {
			first = bytes.Clone(value)
		}
		ends = append(ends, until)
		return nil
	})
	for _, until := range ends {
		h.scope.Store.Put(h.earlierKey(key, until), nil)
	}
	return first, err
}

func (h *History) replacedKey(key []byte) []byte {
	h.key = append(append(h.key[:0], tagReplaced), key...)
	return h.key
}

func (h *History) earlierKey(key []byte, until int64) []byte {
	h.key = operator.AppendOrderedTime(task.AppendField(append(h.key[:0], tagEarlier), key), until)
	return h.key
}

func (h *History) lastReplaced(key []byte) (r replaced, known bool, err error) {
	stored, err := h.scope.Store.Get(h.replacedKey(key))
	if stored == nil || err != nil {
		return r, false, err
	}
	r.until, stored, err = operator.CutStamp(stored)
	if err == nil {
		r.since, r.value, err = operator.CutChange(stored)
	}
	r.value = bytes.Clone(r.value)
	return r, true, err
}

func (h *History) readsPast() bool { return h.timers != nil && h.asOf < h.latest.Now() }

// replacedAsOf returns what a key had at the time of the lookup, if that is not what it has now.
func (h *History) replacedAsOf(key []byte) (value []byte, differs bool, err error) {
	if !h.readsPast() {
		return nil, false, nil
	}
	last, known, err := h.lastReplaced(key)
	if !known || err != nil || last.until <= h.asOf {
		return nil, false, err
	}
	value = last.value
	if last.since > h.asOf {
		err = operator.ScanChanges(h.scope.Store, h.earlierKey(key, h.asOf+1), func(_, _ int64, earlier []byte) error {
			value = bytes.Clone(earlier)
			return state.ErrStopScan
		})
	}
	return value, true, err
}

// Get is the store's Get, as of the time of the lookup.
func (h *History) Get(key []byte) ([]byte, error) {
	value, differs, err := h.replacedAsOf(key)
	if differs || err != nil {
		return value, err
	}
	return h.scope.Store.Get(key)
}

// scan is the store's Scan, as of the time of the lookup.
func (h *History) scan(prefix []byte, visit func(key, value []byte) error) error {
	store := h.scope.Store
	if !h.readsPast() {
		return store.Scan(prefix, visit)
	}
	keys := map[string]bool{}
	for _, tag := range [][]byte{nil, {tagReplaced}} {
		err := store.Scan(slices.Concat(tag, prefix), func(key, _ []byte) error {
			keys[string(key[len(tag):])] = true
			return nil
		})
		if err != nil {
			return err
		}
	}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		value, err := h.Get([]byte(key))
		if value != nil && err == nil {
			err = visit([]byte(key), value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// forget removes some of a key's values that no stream can ask for. Its entry on the timer queue
// holds the time up to which that has been done.
func (h *History) forget(time int64, key, done []byte) error {
	upTo, from := h.forgetUpTo(), int64(task.NoTime)
	if len(done) == 8 {
		from = operator.OrderedTime(done)
	}
	last, _, err := h.lastReplaced(key)
	var ends []int64
	if err == nil && last.since != task.NoTime {
		err = operator.ScanChanges(h.scope.Store, h.earlierKey(key, from), func(until, _ int64, _ []byte) error {
			if until > upTo || len(ends) == forgottenAtOnce {
				return state.ErrStopScan
			}
			ends = append(ends, until)
			return nil
		})
	}
	for _, until := range ends {
		h.scope.Store.Put(h.earlierKey(key, until), nil)
	}
	switch {
	case err != nil:
		return err
	case len(ends) == forgottenAtOnce:
		h.timers.Put(time, key, operator.AppendOrderedTime(nil, ends[len(ends)-1]))
	case last.until > upTo:
		// The last may be dated far ahead, and be superseded long before.
		h.timers.Put(min(last.until, task.Plus(upTo, quietStream)), key, nil)
	default:
		h.scope.Store.Put(h.replacedKey(key), nil)
	}
	return nil
}
