package table

import (
	"encoding/binary"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/serde"
)

// An Accumulator is the state of one group.
type Accumulator[A any] struct {
	Value A
	Rows  int64 // that the value stands for; with none, there is no value
	Time  int64
}

// advance keeps the later of two times. One that no output can take gives way to any,
// or the row could never be written again.
func (acc *Accumulator[A]) advance(time int64) {
	if time > acc.Time || acc.Time > task.LatestTimestamp {
		acc.Time = time
	}
}

// An Aggregate is a table of accumulators. They stay decoded, so that one that
// changes many times in a commit is encoded once.
type Aggregate[K, A any] struct {
	Values *operator.Codec[A]

	scope   *plan.Scope
	Root    *Root[K]
	cache   *cache[Accumulator[A]]
	key     []byte
	Current Accumulator[A] // the one being updated

	Hidden func(id []byte) (bool, error) // if set, says which are not yet rows of the table

	backups     map[string]backup[A] // of large accumulators that changed since the last seal
	backupBytes int
	scratch     []byte

	large map[string]bool // under the test driver, the accumulators that roundTrip spares
}

// NewAggregate makes the step give a table of accumulators.
func NewAggregate[K, A any](scope *plan.Scope, values serde.Serde[A]) (a *Aggregate[K, A], err error) {
	a = &Aggregate[K, A]{scope: scope, Values: operator.Values(scope, values, scope.Changelog()), large: map[string]bool{}}
	a.cache = newCache(scope.Store, scope.Task.CacheBytes, a.encode, a.decode)
	a.Root, err = NewRoot[K](scope, a.load)
	scope.Task.Buffers.Add(a)
	return a, err
}

// An Addition is a record, as an aggregate takes it.
type Addition[K, A any] struct {
	Key  *K
	Time int64
	Size int // a guess at the bytes that it adds
	Fold Fold[A]

	// Watermark is set by a table of windows, for a record that it does not take.
	Watermark int64

	// Again is as for logUndo. It is told the accumulator's id.
	Again func(id []byte) (Fold[A], int)
}

// Add folds a record into its key's accumulator. Every record is taken.
func (a *Aggregate[K, A]) Add(id []byte, r *Addition[K, A]) (taken bool, err error) {
	if err := a.keepPast(id, r.Time); err != nil {
		return false, err
	}
	existed, err := a.Apply(id, r)
	if err != nil {
		return false, err
	}
	return true, a.Root.Touch(id, r.Key, existed, a.Current.Time)
}

// Apply is Add with no change to flow downstream. The accumulator is then Current.
func (a *Aggregate[K, A]) Apply(id []byte, r *Addition[K, A]) (existed bool, err error) {
	if !a.scope.Task.Undo.Active() {
		return a.change(id, r)
	}
	if err := a.logUndo(id, r.Time, func() (Fold[A], int) { return r.Again(id) }); err != nil {
		return false, operator.WithKey(a.scope.Task, *r.Key, err)
	}
	existed, err = a.change(id, r)
	if _, large := a.backups[string(a.key)]; err == nil && !large {
		// At the seal, a value that the serde refuses, such as a NaN, would be no record's fault.
		_, err = a.Values.Encode(a.Current.Value)
	}
	if err != nil {
		return false, operator.WithKey(a.scope.Task, *r.Key, err)
	}
	return existed, nil
}

// keepPast comes before a change, for the streams that look the table up as it was.
func (a *Aggregate[K, A]) keepPast(id []byte, time int64) error {
	if !a.Root.History.wants(time) {
		return nil
	}
	var old []byte
	acc, present, err := a.Get(id)
	if present && err == nil {
		old, err = a.encode(nil, acc)
	}
	if err != nil {
		return err
	}
	return a.Root.History.keep(a.key, old, time)
}

func (a *Aggregate[K, A]) getAsOf(id []byte) (acc Accumulator[A], present bool, err error) {
	a.key = operator.RowKey(a.key, id)
	stored, differs, err := a.Root.History.replacedAsOf(a.key)
	switch {
	case err != nil || differs && stored == nil:
		return acc, false, err
	case differs:
		acc, err = a.decode(stored)
		return acc, true, err
	}
	return a.cache.Get(a.key)
}

func (a *Aggregate[K, A]) change(id []byte, r *Addition[K, A]) (existed bool, err error) {
	if a.Current, existed, err = a.Get(id); err == nil {
		a.scope.Enter()
		err = r.Fold(&a.Current)
	}
	if err == nil && a.Current.Rows > 0 {
		err = a.roundTrip()
	}
	if err != nil {
		return false, operator.WithKey(a.scope.Task, *r.Key, err)
	}
	if existed {
		a.Current.advance(r.Time)
	} else {
		a.Current.Time = r.Time
	}
	a.put(a.Current, r.Size)
	return existed, nil
}

// roundTrip is for the test driver. An app decodes an accumulator only after a restart or
// when memory is short, which is late to learn that its serde drops a field. Large ones
// are spared, or a test that grows one would take quadratic time.
func (a *Aggregate[K, A]) roundTrip() error {
	const largest = 2 << 10
	if !a.scope.UnderTest() || a.large[string(a.key)] {
		return nil
	}
	encoded, err := a.encode(nil, a.Current)
	if err != nil {
		return nil //nolint:nilerr // it fails where it would in an app
	}
	if len(encoded) > largest {
		a.large[string(a.key)] = true
	}
	copied, err := a.decode(encoded)
	a.Current.Value = copied.Value
	return err
}

// Clone gives an accumulator memory of its own, and returns the size of its encoding.
func (a *Aggregate[K, A]) Clone(acc *Accumulator[A]) (size int, err error) {
	if a.scratch, err = a.encode(a.scratch[:0], *acc); err == nil {
		*acc, err = a.decode(a.scratch)
	}
	return len(a.scratch), err
}

// Expire forgets an accumulator, with no change to flow downstream.
func (a *Aggregate[K, A]) Expire(id []byte) error {
	a.key = operator.RowKey(a.key, id)
	a.forget(a.key)
	a.cache.Delete(a.key)
	return nil
}

// Get returns an accumulator, and whether there is one.
func (a *Aggregate[K, A]) Get(id []byte) (Accumulator[A], bool, error) {
	a.key = operator.RowKey(a.key, id)
	return a.cache.Get(a.key)
}

// put sets the accumulator that get was last asked for.
func (a *Aggregate[K, A]) put(acc Accumulator[A], size int) {
	if acc.Rows > 0 {
		a.cache.Put(a.key, acc, size)
	} else {
		a.cache.Delete(a.key)
	}
}

// Replace sets an accumulator, or with no Rows deletes it, in a way that can be
// undone. The one that was there is the caller's to change.
func (a *Aggregate[K, A]) Replace(id []byte, acc Accumulator[A], size int) error {
	_, present, err := a.Get(id)
	if err != nil || !present && acc.Rows == 0 {
		return err
	}
	if a.scope.Task.Undo.Active() {
		if err := a.logUndo(id, 0, func() (Fold[A], int) { return nil, 0 }); err != nil {
			return err
		}
	}
	a.forget(a.key)
	a.put(acc, size)
	return nil
}

func (a *Aggregate[K, A]) load(id []byte, row *Row[A]) error {
	if a.Hidden != nil {
		if hidden, err := a.Hidden(id); hidden || err != nil {
			return err
		}
	}
	acc, present, err := a.getAsOf(id)
	row.Value, row.Present, row.Time = acc.Value, present, acc.Time
	if present && a.scope.Eager {
		// A step downstream may keep the value, and the next update would
		// change it in that step's hands.
		row.Value, err = a.Values.Copy(acc.Value, nil)
	}
	return err
}

func (a *Aggregate[K, A]) encode(dst []byte, acc Accumulator[A]) (encoded []byte, err error) {
	err = task.Catch(func() (err error) {
		encoded, err = a.Values.Append(binary.AppendVarint(operator.AppendStamp(dst, acc.Time), acc.Rows), acc.Value)
		return err
	})
	return encoded, task.Blame(task.Blameless, err) // it stands for records that were accepted
}

func (a *Aggregate[K, A]) decode(src []byte) (acc Accumulator[A], err error) {
	a.scope.Enter()
	if acc.Time, src, err = operator.CutStamp(src); err != nil {
		return acc, err
	}
	if acc.Rows, src, err = operator.CutVarint(src); err != nil {
		return acc, err
	}
	acc.Value, err = a.Values.Decode(src)
	return acc, err
}

// OpenBytes implements task.Buffered.
func (a *Aggregate[K, A]) OpenBytes() int { return a.cache.OpenBytes() + a.backupBytes }

// Save implements task.Buffered.
func (a *Aggregate[K, A]) Save() error {
	a.backups, a.backupBytes = nil, 0
	if key, err := a.cache.Flush(); err != nil {
		return &task.KeyError{Step: a.scope.Label, Key: task.Quote(key[1:]), Err: err}
	}
	return nil
}
