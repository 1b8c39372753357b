package processor

import (
	"errors"
	"iter"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/operator/process"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/topology"
)

// A Store is a sorted map with a changelog, of which each partition has its own. The
// value is only a declaration; [Uses] gives it to a processor. Package query reads it
// from outside, by its name.
//
// Values are encoded by Put and decoded by each read, so they share no memory with
// the store and may be changed.
type Store[K, V any] struct {
	name   string
	keys   serde.Serde[K]
	values serde.Serde[V]
}

// NewStore declares a store. Its name is that of its changelog.
func NewStore[K, V any](name string, keys serde.Serde[K], values serde.Serde[V]) *Store[K, V] {
	return &Store[K, V]{name, keys, values}
}

// Uses gives a processor a store. No other processor of the topology can have it.
func Uses[K, V any](s *Store[K, V]) topology.Option {
	if s == nil {
		return missing("the store of Uses")
	}
	return part{
		node: func(then func(*plan.Node) *plan.Node, b *plan.Builder) *plan.Node {
			n := storeNode(then, b, "Store", s.name, operator.KeyedBy(s.keys))
			n.Reading = operator.ReadStore(s.keys, s.values)
			b.Require(n, "the key serde", s.keys != nil)
			b.Require(n, "the value serde", s.values != nil)
			return n
		},
		check: func(*plan.Builder, *plan.Node, Scope) {},
		wire: func(context Scope, own *plan.Scope) error {
			context.current().Opened[s] = process.NewStore(own, s.keys, s.values)
			return nil
		},
	}.option("Uses")
}

// Get returns a key's value, and whether it has one.
func (s *Store[K, V]) Get(c Scope, key K) (value V, found bool) {
	s.use(c, func(o *process.Store[K, V]) (err error) {
		value, found, err = o.Get(key)
		return err
	})
	return value, found
}

// Put sets a key's value.
func (s *Store[K, V]) Put(c Scope, key K, value V) {
	s.use(c, func(o *process.Store[K, V]) error { return o.Write(key, value, true) })
}

// Delete removes a key, if it is there.
func (s *Store[K, V]) Delete(c Scope, key K) {
	s.use(c, func(o *process.Store[K, V]) error { return o.Write(key, *new(V), false) })
}

func (s *Store[K, V]) use(scope Scope, work func(*process.Store[K, V]) error) (ok bool) {
	c := scope.current()
	return c.Try(func() error {
		o, given := c.Opened[s].(*process.Store[K, V])
		if !given {
			return errors.New("it uses a store that it was not given; add the option processor.Uses with that store")
		}
		return work(o)
	})
}

// All yields the partition's rows in the order of their keys. The number serdes sort
// by value. Any other sorts by its bytes, less any registry framing, so serde.String
// sorts as Go's strings do.
//
// The loop may write to the store. It then meets each later key as that is when it
// gets there: a new one is yielded, and a deleted one is not.
func (s *Store[K, V]) All(c Scope) iter.Seq2[K, V] {
	return s.rows(c, process.Bounds[K]{})
}

// From is [Store.All] from the first key that is not below first.
func (s *Store[K, V]) From(c Scope, first K) iter.Seq2[K, V] {
	return s.rows(c, process.Bounds[K]{First: &first})
}

// Range is [Store.All] for the keys from first to last, both included.
func (s *Store[K, V]) Range(c Scope, first, last K) iter.Seq2[K, V] {
	return s.rows(c, process.Bounds[K]{First: &first, Last: &last})
}

// Prefix is [Store.All] for the keys whose bytes start with those of prefix. It is
// for serde.String, serde.Bytes and serdes of your own. It fails for JSON, Avro and
// numbers, where it could find no key but the prefix itself.
func (s *Store[K, V]) Prefix(c Scope, prefix K) iter.Seq2[K, V] {
	return s.rows(c, process.Bounds[K]{First: &prefix, Prefix: true})
}

func (s *Store[K, V]) rows(c Scope, within process.Bounds[K]) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		var o *process.Store[K, V]
		found := s.use(c, func(opened *process.Store[K, V]) error {
			o = opened
			return nil
		})
		if found {
			o.Each(c.current(), within, yield)
		}
	}
}
