package operator

import (
	"encoding/binary"

	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/serde"
)

// An Accumulator is the state of one group.
type Accumulator[A any] struct {
	Value A
	Rows  int64 // that the value stands for; with none, there is no value
	time  int64
}

// advance keeps the later of two times. One that no output can take gives way to any,
// or the row could never be written again.
func (acc *Accumulator[A]) advance(time int64) {
	if time > acc.time || acc.time > task.LatestTimestamp {
		acc.time = time
	}
}

// An Aggregate is a table of accumulators. They stay decoded, so that one that
// changes many times in a commit is encoded once.
type Aggregate[K, A any] struct {
	Values *Codec[A]

	scope *plan.Scope
	root  *Root[K]
	cache *cache[Accumulator[A]]
	key   []byte
	acc   Accumulator[A] // the one being updated

	hidden func(id []byte) (bool, error) // if set, says which are not yet rows of the table

	backups     map[string]backup[A] // of large accumulators that changed since the last seal
	backupBytes int
	scratch     []byte
}

// NewAggregate makes the step give a table of accumulators.
func NewAggregate[K, A any](scope *plan.Scope, values serde.Serde[A]) (a *Aggregate[K, A], err error) {
	a = &Aggregate[K, A]{scope: scope, Values: Values(scope, values, scope.Changelog())}
	a.cache = newCache(scope.Store(), scope.Task.CacheBytes, a.encode, a.decode)
	a.root, err = NewRoot[K](scope, a.load)
	scope.Task.Buffer(a)
	return a, err
}

// An Addition is a stream's record, as an aggregate takes it.
type Addition[K, A any] struct {
	Key  *K
	Time int64
	Size int // as for Update
	Fold Fold[A]

	// Watermark is set by a table of windows, for a record that it does not take.
	Watermark int64

	// Again is as for Protect. It is told the accumulator's id.
	Again func(id []byte) (Fold[A], int)
}

// Add is Protect, if need be, and Update. Every record is taken.
func (a *Aggregate[K, A]) Add(id []byte, r *Addition[K, A]) (taken bool, err error) {
	if err := a.keepPast(id, r.Time); err != nil {
		return false, err
	}
	existed, err := a.apply(id, r)
	if err != nil {
		return false, err
	}
	return true, a.root.Touch(id, r.Key, existed, a.acc.time)
}

func (a *Aggregate[K, A]) apply(id []byte, r *Addition[K, A]) (existed bool, err error) {
	if !a.scope.Task.Undoable() {
		return a.change(id, r.Key, r.Time, r.Size, r.Fold)
	}
	if err := a.Protect(id, r.Time, func() (Fold[A], int) { return r.Again(id) }); err != nil {
		return false, WithKey(a.scope.Task, *r.Key, err)
	}
	existed, err = a.change(id, r.Key, r.Time, r.Size, r.Fold)
	if _, large := a.backups[string(a.key)]; err == nil && !large {
		// At the seal, a value that the serde refuses, such as a NaN, would be no record's fault.
		_, err = a.Values.Encode(a.acc.Value)
	}
	if err != nil {
		return false, WithKey(a.scope.Task, *r.Key, err)
	}
	return existed, nil
}

// Update lets fold change a key's accumulator. Size is a guess at the bytes that
// this adds to it. While the task is Undoable, Protect must come first.
func (a *Aggregate[K, A]) Update(id []byte, key *K, time int64, size int, fold Fold[A]) error {
	if err := a.keepPast(id, time); err != nil {
		return err
	}
	existed, err := a.change(id, key, time, size, fold)
	if err != nil {
		return err
	}
	return a.root.Touch(id, key, existed, a.acc.time)
}

// keepPast comes before a change, for the streams that look the table up as it was.
func (a *Aggregate[K, A]) keepPast(id []byte, time int64) error {
	if !a.root.History.Wants(time) {
		return nil
	}
	var old []byte
	acc, present, err := a.get(id)
	if present && err == nil {
		old, err = a.encode(nil, acc)
	}
	if err != nil {
		return err
	}
	return a.root.History.Keep(a.key, old, time)
}

func (a *Aggregate[K, A]) getAsOf(id []byte) (acc Accumulator[A], present bool, err error) {
	a.key = RowKey(a.key, id)
	stored, differs, err := a.root.History.Replaced(a.key)
	switch {
	case err != nil || differs && stored == nil:
		return acc, false, err
	case differs:
		acc, err = a.decode(stored)
		return acc, true, err
	}
	return a.cache.Get(a.key)
}

func (a *Aggregate[K, A]) change(id []byte, key *K, time int64, size int, fold Fold[A]) (existed bool, err error) {
	if a.acc, existed, err = a.get(id); err == nil {
		a.scope.Enter()
		err = fold(&a.acc)
	}
	if err != nil {
		return false, WithKey(a.scope.Task, *key, err)
	}
	if existed {
		a.acc.advance(time)
	} else {
		a.acc.time = time
	}
	a.put(a.acc, size)
	return existed, nil
}

func (a *Aggregate[K, A]) get(id []byte) (Accumulator[A], bool, error) {
	a.key = RowKey(a.key, id)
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

// replace sets an accumulator, or with no Rows deletes it, in a way that can be
// undone. The one that was there is the caller's to change.
func (a *Aggregate[K, A]) replace(id []byte, acc Accumulator[A], size int) error {
	_, present, err := a.get(id)
	if err != nil || !present && acc.Rows == 0 {
		return err
	}
	if a.scope.Task.Undoable() {
		if err := a.Protect(id, 0, func() (Fold[A], int) { return nil, 0 }); err != nil {
			return err
		}
	}
	a.forget(a.key)
	a.put(acc, size)
	return nil
}

func (a *Aggregate[K, A]) load(id []byte, row *Row[A]) error {
	if a.hidden != nil {
		if hidden, err := a.hidden(id); hidden || err != nil {
			return err
		}
	}
	acc, present, err := a.getAsOf(id)
	row.Value, row.Present, row.Time = acc.Value, present, acc.time
	if present && a.scope.Eager {
		// A step downstream may keep the value, and the next update would
		// change it in that step's hands.
		row.Value, err = a.Values.Copy(acc.Value, nil)
	}
	return err
}

func (a *Aggregate[K, A]) encode(dst []byte, acc Accumulator[A]) (encoded []byte, err error) {
	err = task.Catch(func() (err error) {
		encoded, err = a.Values.Append(binary.AppendVarint(AppendStamp(dst, acc.time), acc.Rows), acc.Value)
		return err
	})
	return encoded, task.Blame(task.Blameless, err) // it stands for records that were accepted
}

func (a *Aggregate[K, A]) decode(src []byte) (acc Accumulator[A], err error) {
	a.scope.Enter()
	if acc.time, src, err = CutStamp(src); err != nil {
		return acc, err
	}
	if acc.Rows, src, err = cutVarint(src); err != nil {
		return acc, err
	}
	acc.Value, err = a.Values.Decode(src)
	return acc, err
}

// OpenBytes implements task.Buffered.
func (a *Aggregate[K, A]) OpenBytes() int { return a.cache.OpenBytes() + a.backupBytes }

// Keep implements task.Buffered.
func (a *Aggregate[K, A]) Keep() error {
	a.backups, a.backupBytes = nil, 0
	if key, err := a.cache.Flush(); err != nil {
		return &task.KeyError{Step: a.scope.Label, Key: task.Quote(key[1:]), Err: err}
	}
	return nil
}
