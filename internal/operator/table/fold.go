package table

import (
	"bytes"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/serde"
)

// A StreamFolder has an aggregate take the stream that is its parent with that index. It
// hides the type of the stream's values.
type StreamFolder[K, A any] func(scope *plan.Scope, parent int, values *operator.Codec[A], into func(id []byte, r *Addition[K, A]) (taken bool, err error))

// A gate is a parent that needs to know which records an aggregate did not take, and its watermark then.
type gate[K, V any] interface {
	Listen(take func(*operator.Message[K, V]) (taken bool, watermark int64, err error))
}

// FolderOf returns the StreamFolder that applies add. The serde may be nil.
func FolderOf[K, V, A any](valueSerde serde.Serde[V], add func(*operator.Codec[A], *operator.Message[K, V], *Accumulator[A]) error) StreamFolder[K, A] {
	return func(scope *plan.Scope, parent int, values *operator.Codec[A], into func([]byte, *Addition[K, A]) (bool, error)) {
		keys, entryCheck := operator.Keys[K](scope), operator.NewEntryCheck(scope)
		apply := func(m *operator.Message[K, V], acc *Accumulator[A]) error {
			watch := operator.WatchValue(scope, &m.Value)
			err := watch.End(add(values, m, acc))
			acc.Rows++
			return err
		}
		again := repeater(scope, valueSerde, keys, apply)
		var current *operator.Message[K, V]
		r := &Addition[K, A]{
			Fold:  func(acc *Accumulator[A]) error { return apply(current, acc) },
			Again: func(id []byte) (Fold[A], int) { return again(id, current) },
		}
		take := func(m *operator.Message[K, V]) (taken bool, watermark int64, err error) {
			id, err := keys.Encode(m.Key)
			if err == nil {
				err = entryCheck.Check(id, m.Time)
			}
			if err == nil {
				current, r.Key, r.Time, r.Size = m, &m.Key, m.Time, len(m.Raw)
				taken, err = into(id, r)
			}
			return taken, r.Watermark, err
		}
		if g, ok := scope.Parent(parent).(gate[K, V]); ok {
			g.Listen(take)
			return
		}
		operator.ListenToSide(scope, parent, func(m *operator.Message[K, V]) (err error) {
			if !operator.DropsNull(scope, m) {
				_, _, err = take(m)
			}
			return err
		})
	}
}

// WireFold sets up the aggregate of some streams, which are the step's parents.
func WireFold[K, A any](scope *plan.Scope, values serde.Serde[A], streams []StreamFolder[K, A]) error {
	a, err := NewAggregate[K](scope, values)
	for i, listen := range streams {
		listen(scope, i, a.Values, a.Add)
	}
	return err
}

// repeater returns the maker of folds that apply a message once more. They start
// from its bytes, since an accumulator may have kept the value itself and changed
// it since. A message whose bytes are not known has no such fold.
func repeater[K, V, A any](scope *plan.Scope, valueSerde serde.Serde[V], keys *operator.Codec[K],
	apply func(*operator.Message[K, V], *Accumulator[A]) error,
) func(id []byte, m *operator.Message[K, V]) (Fold[A], int) {
	if valueSerde == nil {
		return func([]byte, *operator.Message[K, V]) (Fold[A], int) { return nil, 0 }
	}
	values := operator.Values(scope, valueSerde, scope.Changelog())
	return func(id []byte, m *operator.Message[K, V]) (Fold[A], int) {
		if m.Raw == nil {
			return nil, 0
		}
		id, raw := bytes.Clone(id), bytes.Clone(m.Raw)
		return func(acc *Accumulator[A]) (err error) {
			m := operator.Message[K, V]{Raw: raw}
			if m.Key, err = keys.Decode(id); err != nil {
				return err
			}
			if m.Value, err = values.Decode(raw); err != nil {
				return err
			}
			return apply(&m, acc)
		}, len(id) + len(raw)
	}
}
