package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/runtime/queryable"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/topology"
)

// ErrRetry is wrapped by the error of a read that cannot be answered just now, as when
// the app has yet to start, a task is moving or being restored, or an instance, Kafka
// or a registry is unavailable. It says nothing of whether the key is there.
var ErrRetry = queryable.ErrRetry

// ErrAmbiguous is wrapped by the error of a read that meets a key which a processor has
// stored in several partitions. [Table.Partition] reads each of them.
var ErrAmbiguous = errors.New("several partitions have it")

// Config holds the settings of a [Table]. The zero value will do.
type Config struct {
	// Client forwards reads to other instances. Give one for TLS, or to add the
	// credentials that their route asks for. No redirect is followed.
	Client *http.Client

	// Timeout bounds the wait for one instance's answer, this one's included. The
	// default is 5 s.
	Timeout time.Duration

	_ [0]func() // forbids ==, so that any field can be added
}

// A Table reads one table. It is safe for use by many goroutines, and lasts from before
// the app runs until after it has stopped.
type Table[K, V any] struct {
	reader
	keys   serde.Serde[K]
	values serde.Serde[V]

	list    listSerde[V]  // of a collected table
	sorting chan struct{} // held while a large group is in memory, to be shown in its order
}

// Open returns the app's table with a name: that of the step that stores it, or for a
// source table or a global one that of its topic. K and V must be the table's own
// types. It touches neither the network nor the disk.
//
// A processor's store opens as a table, by the store's name. The processor may put any
// key in any partition, so each read asks them all; see [ErrAmbiguous].
func Open[K, V any](app *streams.App, name string, config Config) (*Table[K, V], error) {
	if app == nil {
		return nil, errors.New("the app is nil; check the error from streams.New")
	}
	if config.Timeout < 0 {
		return nil, fmt.Errorf("Config.Timeout is %v; give a positive time, or 0 for the default", config.Timeout)
	}
	a := queryable.AppOf(app)
	tables := a.Graph.Tables(a.ID)
	i := slices.IndexFunc(tables, func(t plan.Table) bool { return t.Name == name })
	switch {
	case i < 0 && a.Graph.HasStep(name):
		return nil, fmt.Errorf("step %q stores no table; give the table a store with ktable.Materialize, and open that. %s", name, list(tables))
	case i < 0:
		return nil, fmt.Errorf("the topology has no table %q; one without a store gets it from ktable.Materialize. %s", name, list(tables))
	case tables[i].KeyType != reflect.TypeFor[K]() || tables[i].ValueType != reflect.TypeFor[V]():
		return nil, fmt.Errorf("table %q is not of the types [%v, %v]; give those that it has. %s", name, reflect.TypeFor[K](), reflect.TypeFor[V](), list(tables))
	}
	return newTable[K, V](tables[i], config, func() (*queryable.Instance, error) {
		if s := a.Running.Load(); s != nil {
			return s, nil
		}
		return nil, queryable.Retry("the app is not running")
	}), nil
}

func list(tables []plan.Table) string {
	var names []string
	for _, t := range tables {
		names = append(names, fmt.Sprintf("%q [%v, %v]", t.Name, t.KeyType, t.ValueType))
	}
	slices.Sort(names)
	return "Its stored tables: " + cmp.Or(strings.Join(names, ", "), "none")
}

func newTable[K, V any](spec plan.Table, config Config, at func() (*queryable.Instance, error)) *Table[K, V] {
	keys, _ := spec.Keys.(serde.Serde[K])
	values, _ := spec.Values.(serde.Serde[V])
	t := &Table[K, V]{
		keys:   operator.Bind(keys, serde.Binding{Topic: spec.KeyTopic, Key: true}),
		values: operator.Bind(values, serde.Binding{Topic: spec.Topic, Internal: !spec.Global}),

		sorting: make(chan struct{}, 1),
	}
	t.list, _ = t.values.(listSerde[V])
	order := newOrder(spec, func(id []byte) (reflect.Value, error) {
		key, err := t.keyOf(id)
		return reflect.ValueOf(&key).Elem(), err
	})
	t.reader = reader{router: router{
		localStore: localStore{spec, order}, peers: peerClient{clientFor(config), spec.Name, spec.Store},
		instance: at, timeout: cmp.Or(config.Timeout, 5*time.Second),
	}}
	return t
}

// Stale returns a handle on the same table whose reads may be behind, by any amount,
// and so may miss a key that is new. They still show only what was committed. They
// take the nearest copy, the owner's or a standby's, and never wait for Kafka.
func (t *Table[K, V]) Stale() *Table[K, V] {
	stale := *t
	stale.stale = true
	return &stale
}

// Partition returns a handle on the same table that reads only one of its partitions,
// wherever that is. It is for a processor's store, in which each partition may have a row
// of its own under one key.
func (t *Table[K, V]) Partition(partition int32) *Table[K, V] {
	part := *t
	part.only = &partition
	return &part
}

// Partitions returns how many partitions the table has, once the app runs. A global
// table or a view has one.
func (t *Table[K, V]) Partitions() (int32, error) {
	s, err := t.instance()
	if err != nil {
		return 0, t.explain(err)
	}
	return int32(len(t.partitions(s))), nil
}

// Get returns a key's value, and whether it has one.
func (t *Table[K, V]) Get(ctx context.Context, key K) (value V, found bool, err error) {
	id, err := t.idOf(key)
	var row *storedRow
	if err == nil {
		row, err = t.find(ctx, id)
	}
	if row != nil && err == nil {
		value, found, err = t.valueOf(ctx, row)
	}
	if err != nil {
		return value, false, t.explain(fmt.Errorf("key %s: %w", quote(key), err))
	}
	return value, found, nil
}

// Range yields the rows from first to last, both included, of all partitions, in the
// order of their keys: strings bytewise, numbers by value, structs field by field, and
// windows by key and then start.
//
// It reads a page at a time, so commits may fall between rows. A loop that ends with no
// error has seen every key that was there throughout. An error is the last to be yielded.
func (t *Table[K, V]) Range(ctx context.Context, first, last K) iter.Seq2[topology.Pair[K, V], error] {
	return t.rows(ctx, func() (b bounds, err error) {
		if b.First, err = t.idOf(first); err == nil {
			b.Last, err = t.idOf(last)
		}
		return b, err
	})
}

// Prefix is [Table.Range] for the keys that start with prefix. They must be strings or
// bytes, or windows of those.
func (t *Table[K, V]) Prefix(ctx context.Context, prefix string) iter.Seq2[topology.Pair[K, V], error] {
	return t.rows(ctx, func() (bounds, error) { return bounds{Prefix: append([]byte{}, prefix...)}, t.order.checkPrefixes() })
}

// All is [Table.Range] for the whole table.
func (t *Table[K, V]) All(ctx context.Context) iter.Seq2[topology.Pair[K, V], error] {
	return t.rows(ctx, func() (bounds, error) { return bounds{}, nil })
}

var endOfTime = time.Date(9999, time.December, 31, 0, 0, 0, 0, time.UTC)

// Windows is [Table.Range] for the windows of one key that start between since and
// until, both included. A zero time sets no bound. An aggregate's table has only the
// windows that are open; ktable.Expire keeps them for longer.
func Windows[K, V any](ctx context.Context, t *Table[topology.Windowed[K], V], key K, since, until time.Time) iter.Seq2[topology.Pair[topology.Windowed[K], V], error] {
	if until.IsZero() {
		until = endOfTime
	}
	return t.Range(ctx, topology.Windowed[K]{Key: key, Start: roundUp(since)}, topology.Windowed[K]{Key: key, Start: until, End: endOfTime})
}

// roundUp is for a lower bound, as a key's times are cut to milliseconds.
func roundUp(t time.Time) time.Time { return t.Add(time.Millisecond - 1) }

func (t *Table[K, V]) rows(ctx context.Context, within func() (bounds, error)) iter.Seq2[topology.Pair[K, V], error] {
	return func(yield func(topology.Pair[K, V], error) bool) {
		b, err := within()
		if err != nil {
			yield(topology.Pair[K, V]{}, t.explain(err))
			return
		}
		for stored, err := range t.scan(ctx, b, firstPage) {
			var row topology.Pair[K, V]
			var found bool
			if err == nil {
				row, found, err = t.rowOf(ctx, stored)
			}
			if err != nil {
				yield(topology.Pair[K, V]{}, t.explain(err))
				return
			}
			if found && !yield(row, nil) {
				return
			}
		}
	}
}

// An Owner is the instance that runs a key's task.
type Owner struct {
	Instance  string
	Address   string // its streams.Config.Address
	Partition int32
	Local     bool // it is this instance

	_ [0]func() // forbids ==, so that any field can be added
}

// Owner returns who has a key, or would have it, as of the last rebalance. That takes
// no request, unless the table is read where a producer has put it and nothing checks
// how. Then it looks for the row as Get does. If there is none it goes by the topic's
// partitioner, and fails if the keys have a registry's framing, which it cannot know.
// In a processor's store it always looks, and fails if there is no row.
func (t *Table[K, V]) Owner(ctx context.Context, key K) (Owner, error) {
	id, err := t.idOf(key)
	var owner Owner
	if err == nil {
		owner, err = t.owner(ctx, id)
	}
	if err != nil {
		return Owner{}, t.explain(fmt.Errorf("key %s: %w", quote(key), err))
	}
	return owner, nil
}

// idOf returns a key's canonical bytes, which are not nil.
func (t *Table[K, V]) idOf(key K) (id []byte, err error) {
	err = task.Catch(func() (err error) {
		id, err = operator.AppendCanonical(t.keys, nil, key)
		return err
	})
	if err != nil {
		return nil, refusal{fmt.Errorf("cannot encode the key: %w", err)}
	}
	return append([]byte{}, id...), nil
}

func (t *Table[K, V]) keyOf(id []byte) (key K, err error) {
	err = task.Catch(func() (err error) {
		key, err = operator.DecodeCanonical(t.keys, id)
		return err
	})
	if err != nil {
		err = fmt.Errorf("cannot decode the key %s: %w", task.Quote(id), err)
	}
	return key, err
}

// valueOf finds none if a large group has become empty since its page was read.
func (t *Table[K, V]) valueOf(ctx context.Context, stored *storedRow) (value V, found bool, err error) {
	if stored.Large {
		err = t.withItems(ctx, stored, func(items iter.Seq[[]byte]) (err error) {
			value, err = t.list.WeirCollect(items)
			return err
		})
		return value, err == nil && reflect.ValueOf(value).Len() > 0, err
	}
	err = task.Catch(func() (err error) {
		value, err = t.values.Decode(stored.Value)
		return err
	})
	if err != nil {
		return value, false, fmt.Errorf("cannot decode the value: %w", err)
	}
	return value, true, nil
}

func (t *Table[K, V]) rowOf(ctx context.Context, stored *storedRow) (row topology.Pair[K, V], found bool, err error) {
	if row.Key, err = t.keyOf(stored.ID); err != nil {
		return row, false, err
	}
	if row.Value, found, err = t.valueOf(ctx, stored); err != nil {
		err = fmt.Errorf("key %s: %w", quote(row.Key), err)
	}
	return row, found, err
}

func quote[K any](key K) string {
	if raw, ok := any(key).([]byte); ok {
		return task.Quote(raw)
	}
	return task.Quote(fmt.Appendf(nil, "%+v", key))
}

// A refusal is the fault of whoever asked.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

func refuse(format string, args ...any) error { return refusal{fmt.Errorf(format, args...)} }
