package kstream

import (
	"time"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/topology"
)

// Filter keeps the records for which keep returns true.
func Filter[K, V any](s topology.Stream[K, V], keep func(K, V) bool) topology.Stream[K, V] {
	in := edge(s)
	n := operator.Stateless(in, "Filter", keep != nil, func(_ *plan.Scope, m *operator.Message[K, V], out *operator.Pipe[K, V]) error {
		if m.NullValue || keep(m.Key, m.Value) {
			return out.Send(m)
		}
		return nil
	})
	n.Picks = true
	return stream(in.At(n))
}

// MapValues replaces each value. The keys stay, so nothing is repartitioned.
func MapValues[K, V, W any](s topology.Stream[K, V], f func(K, V) (W, error)) topology.Stream[K, W] {
	in := edge(s)
	n := operator.Stateless(in, "MapValues", f != nil, func(_ *plan.Scope, m *operator.Message[K, V], out *operator.Pipe[K, W]) (err error) {
		next := operator.Message[K, W]{Key: m.Key, NullKey: m.NullKey, NullValue: m.NullValue, Time: m.Time, Headers: m.Headers}
		if !m.NullValue {
			if next.Value, err = f(m.Key, m.Value); err != nil {
				return operator.FromUser(err)
			}
		}
		return out.Give(next)
	})
	return stream(plan.Edge[K, W]{Builder: in.Builder, Node: n, Keys: in.Keys, Rekeyed: in.Rekeyed})
}

// FlatMapValues replaces each value with any number of others. The keys stay, so
// nothing is repartitioned.
func FlatMapValues[K, V, W any](s topology.Stream[K, V], f func(K, V) ([]W, error)) topology.Stream[K, W] {
	in := edge(s)
	n := operator.Stateless(in, "FlatMapValues", f != nil, func(_ *plan.Scope, m *operator.Message[K, V], out *operator.Pipe[K, W]) error {
		next := operator.Message[K, W]{Key: m.Key, NullKey: m.NullKey, NullValue: m.NullValue, Time: m.Time, Headers: m.Headers}
		if m.NullValue {
			return out.Give(next)
		}
		values, err := f(m.Key, m.Value)
		err = operator.FromUser(err)
		for i := 0; err == nil && i < len(values); i++ {
			next.Value = values[i]
			err = out.Give(next)
		}
		return err
	})
	n.Picks = true
	return stream(plan.Edge[K, W]{Builder: in.Builder, Node: n, Keys: in.Keys, Rekeyed: in.Rekeyed})
}

// MapKeys replaces each key with one that is made of the key alone. Unlike [Rekey]
// and [Map] it keeps tombstones, so it is the way to give a table's changes another
// key. A null key stays null, and f is not called for it.
//
// Keys that f makes equal overwrite and delete each other downstream. To combine
// their rows instead, use ktable.GroupBy. The records are repartitioned only if a
// later step needs that.
func MapKeys[K, V, L any](s topology.Stream[K, V], keys serde.Serde[L], f func(K) (L, error)) topology.Stream[L, V] {
	return stream(newKeys(edge(s), "MapKeys", keys, f != nil, func(_ *plan.Scope, m *operator.Message[K, V], out *operator.Pipe[L, V]) (err error) {
		next := operator.Message[L, V]{NullKey: m.NullKey, Value: m.Value, NullValue: m.NullValue, Raw: m.Raw, Time: m.Time, Headers: m.Headers}
		if !m.NullKey {
			next.Key, err = f(m.Key)
		}
		if err != nil {
			return operator.FromUser(err)
		}
		return out.Give(next)
	}))
}

// Rekey gives each record the key that f picks, or drops it if f returns false. It
// drops tombstones too, which [MapKeys] keeps. The records are repartitioned only if
// a later step needs that.
func Rekey[K, V, L any](s topology.Stream[K, V], keys serde.Serde[L], f func(K, V) (L, bool)) topology.Stream[L, V] {
	return stream(rekey(edge(s), "Rekey", keys, f))
}

func rekey[K, V, L any](in plan.Edge[K, V], op string, keys serde.Serde[L], f func(K, V) (L, bool)) plan.Edge[L, V] {
	return newKeys(in, op, keys, f != nil, operator.WithValue(func(scope *plan.Scope, m *operator.Message[K, V], out *operator.Pipe[L, V]) error {
		key, ok := f(m.Key, m.Value)
		if !ok {
			scope.Drop(operator.NoKey)
			return nil
		}
		return out.Give(operator.Message[L, V]{Key: key, Value: m.Value, Raw: m.Raw, Time: m.Time, Headers: m.Headers})
	}))
}

// newKeys declares a step that changes the keys and keeps the values.
func newKeys[K, V, L any](in plan.Edge[K, V], op string, keys serde.Serde[L], hasFunc bool, handle operator.Handler[K, V, L, V]) plan.Edge[L, V] {
	n := operator.Stateless(in, op, hasFunc, handle)
	n.Rekeys, n.Picks = true, true
	in.Builder.Require(n, "the key serde", keys != nil)
	return plan.Edge[L, V]{Builder: in.Builder, Node: n, Keys: keys, Values: in.Values, Rekeyed: true}
}

// Map replaces each record's key and value. A record with a null key keeps it if f
// hands back the zero key that it was given.
func Map[K, V, L, W any](s topology.Stream[K, V], f func(K, V) (L, W, error)) topology.Stream[L, W] {
	return remake(edge(s), "Map", f != nil, operator.WithValue(func(_ *plan.Scope, m *operator.Message[K, V], out *operator.Pipe[L, W]) error {
		key, value, err := f(m.Key, m.Value)
		if err != nil {
			return operator.FromUser(err)
		}
		return operator.GivePair(out, m, key, value)
	}))
}

// FlatMap replaces each record with any number of others. Null keys are kept as in [Map].
func FlatMap[K, V, L, W any](s topology.Stream[K, V], f func(K, V) ([]topology.Pair[L, W], error)) topology.Stream[L, W] {
	return remake(edge(s), "FlatMap", f != nil, operator.WithValue(func(_ *plan.Scope, m *operator.Message[K, V], out *operator.Pipe[L, W]) error {
		pairs, err := f(m.Key, m.Value)
		err = operator.FromUser(err)
		for i := 0; err == nil && i < len(pairs); i++ {
			err = operator.GivePair(out, m, pairs[i].Key, pairs[i].Value)
		}
		return err
	}))
}

// Transform is [FlatMap] over whole records, with their nulls, timestamps and
// headers. A result with the zero Time gets its input's.
//
// Once it has given a record another time, the steps after it go by the latest time that each
// has seen, and not by watermarks. To take event times from the records, use [topology.TimeFrom].
func Transform[K, V, L, W any](s topology.Stream[K, V], f func(topology.Record[K, V]) ([]topology.Record[L, W], error)) topology.Stream[L, W] {
	transformed := remake(edge(s), "Transform", f != nil, func(scope *plan.Scope, m *operator.Message[K, V], out *operator.Pipe[L, W]) error {
		records, err := f(topology.Record[K, V]{
			Key: m.Key, Value: m.Value, NullKey: m.NullKey, NullValue: m.NullValue,
			Time: time.UnixMilli(m.Time), Headers: task.ConvertHeaders[topology.Header](m.Headers),
		})
		err = operator.FromUser(err)
		for i := 0; err == nil && i < len(records); i++ {
			r := &records[i]
			next := operator.Message[L, W]{
				Key: r.Key, Value: r.Value, NullKey: r.NullKey, NullValue: r.NullValue,
				Time: m.Time, Headers: task.ConvertHeaders[task.Header](r.Headers),
			}
			if !r.Time.IsZero() {
				next.Time = r.Time.UnixMilli()
			}
			if next.Time != m.Time {
				scope.Redated()
			}
			err = out.Give(next)
		}
		return err
	})
	n := edge(transformed).Node
	n.Retimes, n.Redates = true, true
	return transformed
}

// remake declares a step after which neither the keys nor the serdes are known.
func remake[K, V, L, W any](in plan.Edge[K, V], op string, hasFunc bool, handle operator.Handler[K, V, L, W]) topology.Stream[L, W] {
	n := operator.Stateless(in, op, hasFunc, handle)
	n.Rekeys, n.Picks = true, true
	return stream(plan.Edge[L, W]{Builder: in.Builder, Node: n, Rekeyed: true})
}

// Branch splits a stream in two: the records for which match returns true, and the
// rest, which includes those with a null value. For more branches, split the rest
// again; each record then takes the first that fits.
func Branch[K, V any](s topology.Stream[K, V], match func(K, V) bool) (matched, rest topology.Stream[K, V]) {
	yes, no := operator.Branch(edge(s), match)
	return stream(yes), stream(no)
}

// Peek shows each record to f and passes it on, for logs and metrics. A record with
// a null value is passed on unseen.
//
// What f does is no part of a transaction: after a crash it sees some records again.
func Peek[K, V any](s topology.Stream[K, V], f func(K, V)) topology.Stream[K, V] {
	in := edge(s)
	return stream(in.At(operator.Stateless(in, "Peek", f != nil, func(scope *plan.Scope, m *operator.Message[K, V], out *operator.Pipe[K, V]) error {
		if !m.NullValue && !scope.Task.Calls.Prefetching() {
			f(m.Key, m.Value)
		}
		return out.Send(m)
	})))
}

// ForEach ends a stream in a call of f for each record. A record with a null value
// is dropped and counted.
//
// A record is committed only after f has returned for it, so f gets each at least
// once, and after a crash some again. It holds up its task; see [MapConcurrent] for
// async calls.
func ForEach[K, V any](s topology.Stream[K, V], f func(K, V) error) {
	operator.Stateless(edge(s), "ForEach", f != nil, operator.WithValue(func(_ *plan.Scope, m *operator.Message[K, V], _ *operator.Pipe[K, V]) error {
		return operator.FromUser(f(m.Key, m.Value))
	}))
}

// WithKeySerde says how later steps store and repartition keys that a step such
// as [Map] has made.
func WithKeySerde[K, V any](s topology.Stream[K, V], keys serde.Serde[K]) topology.Stream[K, V] {
	out := passOn(edge(s), "WithKeySerde", keys != nil, func(scope *plan.Scope, m *operator.Message[K, V]) (err error) {
		if !m.NullKey {
			m.Key, err = operator.CopyKey(scope, keys, m.Key)
		}
		return err
	})
	out.Keys = keys
	return stream(out)
}

// WithValueSerde says how later steps store and repartition the values.
func WithValueSerde[K, V any](s topology.Stream[K, V], values serde.Serde[V]) topology.Stream[K, V] {
	out := passOn(edge(s), "WithValueSerde", values != nil, func(scope *plan.Scope, m *operator.Message[K, V]) (err error) {
		if !m.NullValue {
			m.Value, err = operator.Values(scope, values, scope.Changelog()).Copy(m.Value, nil)
		}
		return err
	})
	out.Values = values
	return stream(out)
}

// passOn declares a step that only forgets how the values were encoded. In the test
// driver it also passes each record through the serde.
func passOn[K, V any](in plan.Edge[K, V], op string, hasSerde bool, relay func(*plan.Scope, *operator.Message[K, V]) error) plan.Edge[K, V] {
	n := operator.Stateless(in, op, true, func(scope *plan.Scope, m *operator.Message[K, V], out *operator.Pipe[K, V]) error {
		next := *m
		next.Raw = nil
		if scope.UnderTest() {
			relayed := next // a copy, so that next stays off the heap
			if err := relay(scope, &relayed); err != nil {
				return err
			}
			next = relayed
		}
		return out.Give(next)
	})
	n.Hidden = true
	in.Builder.Require(n, "the serde", hasSerde)
	return in.At(n)
}
