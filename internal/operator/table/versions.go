package table

import (
	"bytes"
	"fmt"
	"time"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/operator/timer"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/state"
)

// Versioned is the name of the option that makes a table keep versions.
const Versioned = "Versioned"

// pastHistory is the reason for which a lookup finds nothing, though a row may have held.
const pastHistory = "looked up past the history"

const (
	tagVersion     = 'v'
	historySetting = "history %d ms"
)

// KeepVersions applies the options Versioned and MaxTimeJump to a table that
// ToTable declared. Mistakes are laid to the step that the user called.
func KeepVersions[K, V any](table plan.Edge[K, V], called *plan.Node, options map[string]any) {
	b, n := table.Builder, table.Node
	timing := operator.TimingOf(b, called, options)
	given, ok := options[Versioned].(time.Duration)
	if !ok {
		if timing.MaxJump > 0 {
			b.Errorf(called, "it takes the option MaxTimeJump only together with Versioned")
		}
		return
	}
	history := operator.Millis(b, called, "the history", given, 0)
	n.Stores, n.EveryUpdate, n.Settings = true, true, fmt.Sprintf(historySetting, history)
	n.Time = timing.Declare(plan.Time{Passive: true})
	n.Reading = operator.ReadChanges[K](table.Values)
	n.Wire = func(scope *plan.Scope) (err error) {
		t := &versions[K, V]{
			scope: scope, keys: operator.Keys[K](scope), values: operator.Values(scope, table.Values, scope.Changelog()),
			watermark: scope.Watermark(), entryCheck: operator.NewEntryCheck(scope), history: history, lookupTime: lookupTime{asOf: task.Never},
		}
		if t.root, err = NewRoot[K](scope, t.load); err != nil {
			return err
		}
		t.root.lookupTime = &t.lookupTime
		operator.Listen(scope, t.take)
		t.expiry, err = timer.NewQueue(scope, 0, t.keptFrom, t.expire)
		return err
	}
}

// ShortestHistory returns the least history, in milliseconds, of the versioned
// tables from which a table is derived, if there are any.
func ShortestHistory(table *plan.Node) (history int64, versioned bool) {
	if table == nil {
		return 0, false
	}
	if table.Kind == plan.Root {
		_, err := fmt.Sscanf(table.Settings, historySetting, &history)
		return history, err == nil
	}
	for _, parent := range table.Parents {
		if h, ok := ShortestHistory(parent); ok && (!versioned || h < history) {
			history, versioned = h, true
		}
	}
	return history, versioned
}

// versions is a versioned table. A key's latest version is one row, so the usual
// lookup needs no scan. An earlier one is stored under the time at which it ceased
// to hold, which is also the time by which it expires. A deletion is a version too.
type versions[K, V any] struct {
	scope      *plan.Scope
	root       *Root[K]
	keys       *operator.Codec[K]
	values     *operator.Codec[V]
	watermark  *task.Watermark
	expiry     *timer.Queue
	entryCheck operator.EntryCheck
	history    int64
	lookupTime

	key, found, stored []byte
}

type version struct {
	from, until int64
	value       []byte // nil for a deletion
}

// keptFrom returns the time from which it has every version. That is earlier than its
// history asks for while a stream that looks it up is further behind.
func (t *versions[K, V]) keptFrom() int64 {
	return min(t.watermark.Ago(t.history), t.earliestLookup(t.watermark.Now()))
}

func (t *versions[K, V]) keyOf(id []byte, until int64) []byte {
	if until == task.Never {
		t.key = operator.RowKey(t.key, id)
	} else {
		t.key = operator.AppendOrderedTime(task.AppendField(append(t.key[:0], tagVersion), id), until)
	}
	return t.key
}

func (t *versions[K, V]) latest(id []byte) (v version, ok bool, err error) {
	stored, err := t.scope.Store.Get(t.keyOf(id, task.Never))
	if stored == nil || err != nil {
		return version{from: task.Never, until: task.Never}, false, err
	}
	t.found, v.until = append(t.found[:0], stored...), task.Never
	v.from, v.value, err = operator.CutChange(t.found)
	return v, true, err
}

// outlasting returns the first version that still held after a time, given the latest.
func (t *versions[K, V]) outlasting(id []byte, time int64, latest version) (v version, err error) {
	v = latest
	if latest.from <= time {
		return v, nil
	}
	err = operator.ScanChanges(t.scope.Store, t.keyOf(id, time+1), func(until, from int64, value []byte) error {
		v = version{from, until, bytes.Clone(value)}
		return state.ErrStopScan
	})
	return v, err
}

func (t *versions[K, V]) write(id []byte, v version) {
	t.stored = task.AppendField(operator.AppendStamp(t.stored[:0], v.from), v.value)
	t.scope.Store.Put(t.keyOf(id, v.until), t.stored)
	if v.until != task.Never {
		t.expiry.Put(v.until, id, nil)
	} else if v.value == nil {
		t.expiry.Put(v.from, id, nil)
	}
}

func (t *versions[K, V]) take(m *operator.Message[K, V]) error {
	switch {
	case m.NullKey:
		t.scope.Drop(operator.NoKey)
		return nil
	case m.Time < t.watermark.Ago(t.history):
		t.scope.DropLate(m.Time, t.watermark.Now())
		return nil
	}
	next := version{from: min(m.Time, task.Never-1), until: task.Never}
	id, err := t.keys.Encode(m.Key)
	if err == nil {
		err = t.entryCheck.Check(id, m.Time)
	}
	if err == nil && !m.NullValue {
		next.value, err = t.values.Reuse(m.Value, m.Raw)
	}
	if err != nil {
		return err
	}
	t.watermark.Saw(m.Time)
	old, known, err := t.latest(id)
	if known && err == nil {
		old, err = t.outlasting(id, next.from, old)
	}
	if err != nil {
		return err
	}
	next.until = old.until
	if old.from > next.from {
		next.until = old.from
	} else if old.from < next.from {
		t.write(id, version{old.from, next.from, old.value})
	}
	t.write(id, next)
	if existed := old.value != nil; next.until == task.Never && (existed || !m.NullValue) {
		return t.root.Touch(id, &m.Key, existed, m.Time)
	}
	return nil
}

// load gives no Raw, which a lookup of another version would overwrite.
func (t *versions[K, V]) load(id []byte, row *Row[V]) error {
	v, known, err := t.latest(id)
	if known && err == nil && t.asOf >= t.keptFrom() {
		v, err = t.outlasting(id, t.asOf, v)
	} else if known && v.from > t.asOf {
		t.scope.Drop(pastHistory)
	}
	if err != nil || v.value == nil || v.from > t.asOf {
		return err
	}
	row.Present, row.Time = true, v.from
	row.Value, err = t.values.Decode(v.value)
	return err
}

// expire removes the version that ended at a time, and a deletion then that is still the latest.
func (t *versions[K, V]) expire(time int64, id, _ []byte) error {
	t.scope.Store.Put(t.keyOf(id, time), nil)
	v, _, err := t.latest(id)
	if err == nil && v.value == nil && v.from == time {
		t.scope.Store.Put(t.keyOf(id, task.Never), nil)
	}
	return err
}
