package operator

import (
	"bytes"
	"encoding/binary"

	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/state"
)

// An origin is where a record of a rerouted table was read. It is the Member of its row.
type origin struct {
	time      int64 // Kafka's timestamp, whatever the record's event time
	partition int64
	offset    int64
	current   int64 // 1 if it lies where the topic's partitioner would put it now
}

func (o *origin) fields() [4]*int64 { return [...]*int64{&o.time, &o.partition, &o.offset, &o.current} }

func (o origin) appendTo(dst []byte) []byte {
	for _, field := range o.fields() {
		dst = binary.AppendVarint(dst, *field)
	}
	return dst
}

func readOrigin(src []byte) (o origin, err error) {
	for _, field := range o.fields() {
		if *field, src, err = CutVarint(src); err != nil {
			return o, err
		}
	}
	return o, nil
}

// before orders a key's records: by offset within a partition, and otherwise by time. Within a
// millisecond, a key has moved to where it now belongs.
func (o origin) before(other origin) bool {
	switch {
	case o.partition == other.partition:
		return o.offset < other.offset
	case o.time != other.time:
		return o.time < other.time
	case o.current != other.current:
		return o.current < other.current
	}
	return o.partition < other.partition
}

// rowWriter returns what writes a repartition's rows. Those of a rerouted source are told their record.
func rowWriter(scope *plan.Scope) func(*task.Row, *task.Record) error {
	shuffle, reroute, t := scope.Task.Outputs.Shuffle(scope.Topic()), scope.Reroute(), scope.Task
	if reroute == nil {
		return func(row *task.Row, _ *task.Record) error { return shuffle.Write(row) }
	}
	var member []byte
	return func(row *task.Row, read *task.Record) error {
		if reroute.Store != "" && row.Key != nil {
			o := origin{time: read.Time, partition: int64(t.Partition), offset: read.Offset}
			if reroute.Partitioner.Place(read.Key, t.Partitions[reroute.Topic]) == t.Partition {
				o.current = 1
			}
			member = o.appendTo(member[:0])
			row.Member = member
		}
		if reroute.AsWritten {
			return shuffle.WriteAs(read.Key, row)
		}
		return shuffle.Write(row)
	}
}

const tagWaiting = 'k' // a rerouted record that waits for the seeds

// A latestFilter passes on only those records of a rerouted table that are their key's latest so
// far. It keeps the origin of that one for good, also if it is a deletion.
//
// It has no origins for what the table took before it was rerouted. A backfill sends those as
// seeds, and meanwhile a record that may be older than one of them waits in the store.
type latestFilter struct {
	task    *task.Context
	store   *state.Store
	take    func(*task.Row) error
	release *task.Scan // nil once the seeding is over
	applied int64      // no record that was taken before is later

	key, value []byte
}

// newLatestFilter returns nil unless the step is the repartition of a rerouted table.
func newLatestFilter(scope *plan.Scope, take func(*task.Row) error) *latestFilter {
	reroute, t := scope.Reroute(), scope.Task
	if reroute == nil || reroute.Store == "" {
		return nil
	}
	f := &latestFilter{task: t, store: t.Stores[reroute.Store], take: take, applied: t.Applied[reroute.Topic]}
	if reroute.Release.Name != "" {
		f.release = t.Stages.Add(reroute.Release, task.ScanStore(t, f.store, []byte{tagWaiting}, nil, f.releaseRow))
	}
	return f
}

// outdated reports whether a row's key has had a later one.
func (f *latestFilter) outdated(row *task.Row) (bool, error) {
	from, err := readOrigin(row.Member)
	if err != nil {
		return false, err
	}
	latest, known, err := f.latest(row.Key)
	return known && from.before(latest), err
}

func (f *latestFilter) filter(row *task.Row) error {
	if row.Member == nil || f.task.Calls.Prefetching() {
		return f.take(row) // it has no key, or was written before the source was rerouted
	}
	from, err := readOrigin(row.Member)
	if err != nil {
		return err
	}
	latest, known, err := f.latest(row.Key)
	if err != nil || known && from.before(latest) {
		return err
	}
	if !known || latest != from {
		f.value = append(AppendStamp(f.value[:0], 0), row.Member...)
		f.store.Put(f.key, f.value)
		if known && !f.release.Done() && latest.time <= f.applied {
			f.store.Put(f.waitingKey(row.Key), nil)
		}
	}
	if f.release.Started() || from.time > f.applied || f.task.Stages.Audience == task.Filling {
		return f.take(row)
	}
	f.value = task.AppendHeaders(task.AppendField(AppendStamp(f.value[:0], row.Time), row.Value), row.Headers)
	f.store.Put(f.waitingKey(row.Key), f.value)
	return nil
}

func (f *latestFilter) latest(id []byte) (o origin, known bool, err error) {
	f.key = RowKey(f.key, id)
	stored, err := f.store.Get(f.key)
	if stored == nil || err != nil {
		return o, false, err
	}
	if _, stored, err = CutStamp(stored); err == nil {
		o, err = readOrigin(stored)
	}
	return o, true, err
}

func (f *latestFilter) waitingKey(id []byte) []byte {
	f.key = append(append(f.key[:0], tagWaiting), id...)
	return f.key
}

func (f *latestFilter) releaseRow(key []byte) error {
	stored, err := f.store.Get(key)
	if stored == nil || err != nil {
		return err
	}
	row := task.Row{Key: key[1:]}
	var headers []byte
	if row.Time, headers, err = CutRecord(bytes.Clone(stored), &row.Value); err == nil {
		row.Headers, err = task.ReadHeaders(headers)
	}
	if err != nil {
		return err
	}
	f.store.Put(key, nil)
	return f.task.Failures.Guard(row.Key, row.Value, func() error { return f.take(&row) })
}
