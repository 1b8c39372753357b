package processor

import (
	"errors"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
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
			o := &openStore[K, V]{own: own, keys: operator.NewStoreKeys(own, s.keys), values: operator.Values(own, s.values, own.Changelog()), keyCheck: keyCheckOf(own)}
			context.current().open(s, o)
			operator.Expose(own, o.decodeRow)
			return nil
		},
	}.option("Uses")
}

func keyCheckOf(own *plan.Scope) *task.KeyCheck {
	return own.Task.CheckKeys([]string{own.Changelog()})
}

// An openStore is a store in one task.
type openStore[K, V any] struct {
	own    *plan.Scope
	keys   *operator.StoreKeys[K]
	values *operator.Codec[V]
	scans  []*scan // those under way

	keyCheck *task.KeyCheck

	row, value []byte
}

// Get returns a key's value, and whether it has one.
func (s *Store[K, V]) Get(c Scope, key K) (value V, found bool) {
	s.useRow(c, key, func(o *openStore[K, V]) error {
		stored, err := o.own.Store().Get(o.row)
		if stored != nil && err == nil {
			value, err = o.decode(stored)
			found = err == nil
		}
		return err
	})
	return value, found
}

// Put sets a key's value.
func (s *Store[K, V]) Put(c Scope, key K, value V) {
	s.useRow(c, key, func(o *openStore[K, V]) (err error) {
		if o.value, err = o.values.Append(operator.AppendStamp(o.value[:0], 0), value); err != nil {
			return err
		}
		return o.write(o.value)
	})
}

// Delete removes a key, if it is there.
func (s *Store[K, V]) Delete(c Scope, key K) {
	s.useRow(c, key, func(o *openStore[K, V]) error { return o.write(nil) })
}

func (s *Store[K, V]) use(c *call, work func(*openStore[K, V]) error) (ok bool) {
	return c.try(func() error {
		o, given := c.opened[s].(*openStore[K, V])
		if !given {
			return errors.New("it uses a store that it was not given; add the option processor.Uses with that store")
		}
		return work(o)
	})
}

// useRow runs work with the store's row set to that of a key.
func (s *Store[K, V]) useRow(c Scope, key K, work func(*openStore[K, V]) error) {
	s.use(c.current(), func(o *openStore[K, V]) (err error) {
		if o.row, err = o.rowOf(o.row, key); err == nil {
			err = work(o)
		}
		if err != nil {
			return operator.WithKey(o.own.Task, key, err)
		}
		return nil
	})
}

func (o *openStore[K, V]) rowOf(buffer []byte, key K) ([]byte, error) {
	id, err := o.keys.Encode(key)
	return operator.RowKey(buffer, id), err
}

func (o *openStore[K, V]) write(value []byte) error {
	if err := o.keyCheck.Check(len(operator.RowID(o.row))); err != nil {
		return err
	}
	for _, s := range o.scans {
		s.written(o.row)
	}
	return operator.PutRow(o.own, o.row, value)
}

func (o *openStore[K, V]) decodeRow(id, stored []byte) (key K, value V, err error) {
	if key, err = o.keys.Decode(id); err != nil {
		return key, value, err
	}
	if value, err = o.decode(stored); err != nil {
		err = operator.WithKey(o.own.Task, key, err)
	}
	return key, value, err
}

func (o *openStore[K, V]) decode(stored []byte) (value V, err error) {
	if _, stored, err = operator.CutStamp(stored); err != nil {
		return value, err
	}
	return o.values.Decode(stored)
}
