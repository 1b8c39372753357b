package streamstest

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/topology"
)

// Store returns what a named store holds as of the last Commit, in all partitions:
// the rows of a table, of a processor's store, or of its timer, whose values are of
// type [time.Time]. K and V must be the store's own types.
//
// It fails if two partitions have the same key, as a processor's may; see [StoreRows].
func Store[K comparable, V any](d *Driver, name string) (map[K]V, error) {
	tasks, err := d.holders(name)
	if err != nil {
		return nil, err
	}
	all := map[K]V{}
	for _, t := range tasks {
		rows, err := storedRows[K, V](t, name)
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			if _, twice := all[row.Key]; twice {
				return nil, fmt.Errorf("streamstest: store %q has the key %v in more than one partition; read each with StoreRows", name, row.Key)
			}
			all[row.Key] = row.Value
		}
	}
	return all, nil
}

// StoreRows is [Store] for one partition, in the order in which it is stored.
func StoreRows[K, V any](d *Driver, name string, partition int32) ([]topology.Pair[K, V], error) {
	tasks, err := d.holders(name)
	if err != nil {
		return nil, err
	}
	if partition < 0 || int(partition) >= len(tasks) {
		return nil, fmt.Errorf("streamstest: store %q has no partition %d; it has %d", name, partition, len(tasks))
	}
	return storedRows[K, V](tasks[partition], name)
}

// holders returns the task of each of a store's partitions.
func (d *Driver) holders(name string) (tasks []*activeTask, err error) {
	if d.err != nil {
		return nil, d.err // the stores may hold half a record
	}
	var names []string
	for _, t := range d.tasks {
		for _, store := range t.sub.Stores {
			names = append(names, store.Name)
			if store.Name == name {
				tasks = append(tasks, t)
			}
		}
	}
	slices.Sort(names)
	if len(tasks) == 0 {
		return nil, fmt.Errorf("streamstest: the topology has no store %q; it has %q. A table that nothing looks up is not stored, so write it to a topic and use Table",
			name, slices.Compact(names))
	}
	return tasks, nil
}

type storeID struct {
	name      string
	partition int32
}

func (d *Driver) expose(store string, partition int32, reader any) {
	d.readers[storeID{store, partition}] = reader
}

func storedRows[K, V any](t *activeTask, name string) (rows []topology.Pair[K, V], err error) {
	switch read := t.driver.readers[storeID{name, t.partition}].(type) {
	case nil:
		err = fmt.Errorf("store %q holds a step's working state, which is no table; read the step's output instead", name)
	case operator.StoreReader[K, V]:
		err = task.Catch(func() error {
			return read(func(key K, value V) { rows = append(rows, topology.Pair[K, V]{Key: key, Value: value}) })
		})
	default:
		err = fmt.Errorf("store %q does not have keys of type %v and values of type %v; give the types that its step has", name, reflect.TypeFor[K](), reflect.TypeFor[V]())
	}
	if err != nil {
		return nil, fmt.Errorf("streamstest: %w", err)
	}
	return rows, nil
}
