package ktable_test

import (
	"testing"

	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

func TestRowThatNoLongerPassesAFilterIsDeleted(t *testing.T) {
	b, in, out := topology.New(), operatortest.Numbers("in"), operatortest.Numbers("out")
	ktable.To(ktable.Filter(ktable.From(b, in), func(_ string, v int64) bool { return v > 0 }), out)
	d := operatortest.Start(t, b, streamstest.Config{})
	streamstest.Send(d, in, "k", 1)
	operatortest.WantWrites(t, d, out, "k=1")
	streamstest.Send(d, in, "k", -1)
	operatortest.WantWrites(t, d, out, "k=∅")
}

func TestMapValuesOnAStoredTableSeesOnlyTheLastValueOfACommit(t *testing.T) {
	b, in, out := topology.New(), operatortest.Numbers("in"), operatortest.Numbers("out")
	var seen []int64
	rows := ktable.From(b, in)
	stored := ktable.Join(rows, rows, func(_ string, _, v int64) (int64, error) { return v, nil })
	ktable.To(ktable.MapValues(stored, func(_ string, v int64) (int64, error) {
		seen = append(seen, v)
		return -v, nil
	}), out)
	d := operatortest.Start(t, b, streamstest.Config{})
	streamstest.Send(d, in, "deleted", 1)
	streamstest.Delete(d, in, "deleted")
	streamstest.Send(d, in, "k", 2)
	streamstest.Send(d, in, "k", 3)
	operatortest.WantWrites(t, d, out, "k=-3")
	operatortest.WantEqual(t, seen, []int64{3})
}

func TestTableWithoutAStoreWritesOnlyWhatEachKeysLastValueGives(t *testing.T) {
	b, in := topology.New(), operatortest.Numbers("in")
	table, spread, counts := operatortest.Numbers("table"), operatortest.Numbers("spread"), operatortest.Numbers("counts")
	records := kstream.From(b, in)
	rows := kstream.ToTable(records, "rows")
	ktable.To(rows, table)
	changes := ktable.ToStream(rows)
	kstream.To(kstream.Merge(changes, kstream.MapValues(changes, func(_ string, v int64) (int64, error) { return -v, nil })), spread)
	// A stored table in the same task, whose changes must not be withdrawn with the other's.
	ktable.To(kstream.Count(kstream.GroupByKey(records, "by-key"), "count"), counts)

	d := operatortest.Start(t, b, streamstest.Config{Partitions: 1})
	streamstest.Send(d, in, "deleted", 1)
	streamstest.Send(d, in, "k", 3)
	streamstest.Delete(d, in, "deleted")
	streamstest.Send(d, in, "k", 2)
	operatortest.WantWrites(t, d, table, "deleted=∅", "k=2")
	operatortest.WantWrites(t, d, spread, "deleted=∅", "deleted=∅", "k=-2", "k=2")
	operatortest.WantWrites(t, d, counts, "deleted=1", "k=2")
	streamstest.Send(d, in, "k", 1)
	operatortest.WantWrites(t, d, table, "k=1")
}
