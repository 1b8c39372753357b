package table

import (
	"bytes"

	"github.com/weirstreams/weir/internal/operator"
)

// replayCost is what keeping a fold costs beyond its value, in bytes. An
// accumulator no larger than this is simply encoded before each fold.
const replayCost = 256

// A Fold changes an accumulator. If it fails, it may have done so in part.
type Fold[A any] func(*Accumulator[A]) error

// A backup can rebuild an accumulator that a fold has spoilt. Encoding it before
// each fold would make filling a large one quadratic, so it is encoded only once
// the folds since the last time outweigh it, and those are run again.
type backup[A any] struct {
	encoded []byte // nil if there was no accumulator
	folds   []Fold[A]
	weight  int // of the folds
}

// logUndo comes before a fold that may have to be undone. Again returns a fold
// that does what that one will, from its own copy of the input, and its size;
// or nil if there can be none.
func (a *Aggregate[K, A]) logUndo(id []byte, time int64, again func() (Fold[A], int)) error {
	key := operator.RowKey(nil, id)
	b, ok := a.backups[string(key)]
	if !ok {
		acc, present, err := a.cache.Get(key)
		if present && err == nil {
			a.scratch, err = a.encode(a.scratch[:0], acc)
			b.encoded = bytes.Clone(a.scratch)
		}
		if err != nil {
			return err
		}
	}
	a.scope.Task.Undo.Log(func() error { return a.restore(key, b) })

	a.forget(key)
	if b.weight+replayCost >= len(b.encoded) {
		return nil
	}
	if fold, size := again(); fold != nil {
		next := b
		next.weight += replayCost + size
		next.folds = append(b.folds, func(acc *Accumulator[A]) error { //nolint:gocritic // b keeps its length for the undo
			acc.advance(time)
			return fold(acc)
		})
		a.keep(key, next)
	}
	return nil
}

func (a *Aggregate[K, A]) restore(key []byte, b backup[A]) error {
	a.forget(key)
	if b.encoded == nil {
		a.cache.Delete(key)
		return nil
	}
	acc, err := a.decode(b.encoded)
	for i := 0; err == nil && i < len(b.folds); i++ {
		err = b.folds[i](&acc)
	}
	if err != nil {
		return err
	}
	a.cache.Put(key, acc, 0)
	if len(b.folds) == 0 && len(b.encoded) > replayCost {
		a.keep(key, b)
	}
	return nil
}

func (a *Aggregate[K, A]) keep(key []byte, b backup[A]) {
	if a.backups == nil {
		a.backups = map[string]backup[A]{}
	}
	a.backups[string(key)] = b
	a.backupBytes += len(b.encoded) + b.weight
}

func (a *Aggregate[K, A]) forget(key []byte) {
	b := a.backups[string(key)]
	a.backupBytes -= len(b.encoded) + b.weight
	delete(a.backups, string(key))
}
