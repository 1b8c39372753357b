package flow

import (
	"encoding/binary"

	"github.com/weirstreams/weir/internal/engine"
	"github.com/weirstreams/weir/internal/graph"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/state"
)

// An Accumulator is the state of one group.
type Accumulator[A any] struct {
	Value A
	Rows  int64 // that the value stands for; with none, there is no value
	time  int64
}

// An Aggregate is a table of accumulators. They stay decoded, so that one that
// changes many times in a commit is encoded once.
type Aggregate[K, A any] struct {
	Values *Codec[A]

	scope *graph.Scope
	root  *Root[K]
	cache *state.Cache[Accumulator[A]]
	key   []byte
	acc   Accumulator[A] // the one being updated

	backups     map[string]backup[A] // of large accumulators that changed since the last seal
	backupBytes int
	scratch     []byte
}

// NewAggregate makes the step give a table of accumulators.
func NewAggregate[K, A any](scope *graph.Scope, values serde.Serde[A]) (a *Aggregate[K, A], err error) {
	a = &Aggregate[K, A]{scope: scope, Values: Values(scope, values, scope.Changelog())}
	a.cache = state.NewCache(scope.Store(), scope.Task.CacheBytes, a.encode, a.decode)
	a.root, err = NewRoot[K](scope, a.load)
	scope.Task.Buffer(a)
	return a, err
}

// Update lets fold change a key's accumulator. Size is a guess at the bytes that
// this adds to it. While the task is Undoable, Protect must come first.
func (a *Aggregate[K, A]) Update(id []byte, key *K, time int64, size int, fold Fold[A]) (err error) {
	a.key = RowKey(a.key, id)
	var existed bool
	if a.acc, existed, err = a.cache.Get(a.key); err == nil {
		a.scope.Enter()
		err = fold(&a.acc)
	}
	if err != nil {
		return WithKey(a.scope.Task, *key, err)
	}
	if !existed || time > a.acc.time {
		a.acc.time = time
	}
	if a.acc.Rows > 0 {
		a.cache.Put(a.key, a.acc, size)
	} else {
		a.cache.Delete(a.key)
	}
	return a.root.Touch(id, key, existed, a.acc.time)
}

func (a *Aggregate[K, A]) load(id []byte, row *Row[A]) error {
	a.key = RowKey(a.key, id)
	acc, present, err := a.cache.Get(a.key)
	row.Value, row.Present, row.Time = acc.Value, present, acc.time
	if present && a.scope.Eager {
		// A step downstream may keep the value, and the next update would
		// change it in that step's hands.
		row.Value, err = a.Values.Copy(acc.Value, nil)
	}
	return err
}

func (a *Aggregate[K, A]) encode(dst []byte, acc Accumulator[A]) (encoded []byte, err error) {
	err = engine.Catch(func() (err error) {
		encoded, err = a.Values.Append(binary.AppendVarint(AppendStamp(dst, acc.time), acc.Rows), acc.Value)
		return err
	})
	return encoded, engine.Blame(engine.Blameless, err) // it stands for records that were accepted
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

// OpenBytes implements engine.Buffered.
func (a *Aggregate[K, A]) OpenBytes() int { return a.cache.OpenBytes() + a.backupBytes }

// Flush implements engine.Buffered.
func (a *Aggregate[K, A]) Flush(func() bool) error { return nil }

// Keep implements engine.Buffered.
func (a *Aggregate[K, A]) Keep() error {
	a.backups, a.backupBytes = nil, 0
	if key, err := a.cache.Flush(); err != nil {
		return &engine.KeyError{Step: a.scope.Label, Key: engine.Quote(key[1:]), Err: err}
	}
	return nil
}
