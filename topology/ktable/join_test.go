package ktable_test

import (
	"encoding/binary"
	"fmt"
	"testing"
	"time"

	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/ktable"
)

type textTable = topology.Table[string, string]

// A meeting joins two tables that have the same keys and values.
type meeting func(left, right textTable) textTable

func inPlace(left, right textTable) textTable { return ktable.Join(left, right, operatortest.Concat) }

var movedMeetings = map[string]meeting{
	"left repartitioned":  func(left, right textTable) textTable { return inPlace(ktable.Repartition(left, "moved"), right) },
	"right repartitioned": func(left, right textTable) textTable { return inPlace(left, ktable.Repartition(right, "moved")) },
	"right regrouped": func(left, right textTable) textTable {
		lists := ktable.Collect(ktable.GroupBy(right, "by-value", serde.String(), operatortest.ByValue), "lists")
		return ktable.Join(left, lists, func(key, l string, list []string) (string, error) { return operatortest.Concat(key, l, list[0]) })
	},
}

// meet declares a join of two topics, and sends 50 rows to each. The left's are
// written as leftProducer has it. It returns the full join.
func meet(t *testing.T, join meeting, config streamstest.Config, left, leftProducer, right topology.Topic[string, string]) (*streamstest.Driver, map[string]string) {
	b := topology.New()
	ktable.To(join(ktable.From(b, left), ktable.From(b, right)), joined)
	d, full := operatortest.Start(t, b, config), map[string]string{}
	for i := range 50 {
		key := fmt.Sprint("100:", 48069+i)
		streamstest.Send(d, leftProducer, key, "parent")
		streamstest.Send(d, right, key, key)
		full[key] = "parent+" + key
	}
	return d, full
}

var (
	joined  = operatortest.Strings("joined")
	parents = operatortest.Strings("parents")
	twelve  = streamstest.Config{Partitions: 12}

	otherPartitioners = map[string]topology.Partitioner{"CRC32": topology.CRC32(), "FNV1a": topology.FNV1a()}
)

func TestMovedJoinIsFullWhateverPlacedTheParents(t *testing.T) {
	for name, partitioner := range otherPartitioners {
		for how, join := range movedMeetings {
			t.Run(name+" "+how, func(t *testing.T) {
				d, full := meet(t, join, twelve, parents, operatortest.Strings("parents", topology.PartitionedBy(partitioner)), children)
				operatortest.WantTable(t, d, joined, full)
			})
		}
	}
}

func TestJoinInPlaceIsFullWhateverPlacedTheParents(t *testing.T) {
	for name, partitioner := range otherPartitioners {
		t.Run(name, func(t *testing.T) {
			d, full := meet(t, inPlace, twelve, parents, operatortest.Strings("parents", topology.PartitionedBy(partitioner)), children)
			operatortest.WantTable(t, d, joined, full)
		})
	}
}

func TestJoinInPlaceIsFullWhenBothTopicsNameTheirPartitioner(t *testing.T) {
	by := topology.PartitionedBy(topology.CRC32())
	left := operatortest.Strings("parents", by)
	d, full := meet(t, inPlace, twelve, left, left, operatortest.Strings("children", by))
	operatortest.WantTable(t, d, joined, full)
}

func TestMovedJoinIsFullWhateverThePartitionCounts(t *testing.T) {
	for how, join := range movedMeetings {
		t.Run(how, func(t *testing.T) {
			d, full := meet(t, join, streamstest.Config{Partitions: 2, TopicPartitions: map[string]int32{"parents": 5}}, parents, parents, children)
			operatortest.WantTable(t, d, joined, full)
		})
	}
}

// schemaID is the serde of an Avro string that a registry knows by this id.
type schemaID uint32

func (id schemaID) Append(dst []byte, key string) ([]byte, error) {
	return id.AppendCanonical(binary.BigEndian.AppendUint32(append(dst, 0), uint32(id)), key)
}

func (id schemaID) Decode(src []byte) (string, error) { return id.DecodeCanonical(src[5:]) }

func (schemaID) AppendCanonical(dst []byte, key string) ([]byte, error) {
	return append(binary.AppendVarint(dst, int64(len(key))), key...), nil
}

func (schemaID) DecodeCanonical(src []byte) (string, error) {
	_, n := binary.Varint(src)
	return string(src[n:]), nil
}

func keyedBy(name string, keys serde.Serde[string]) topology.Topic[string, string] {
	return topology.NewTopic(name, keys, serde.String())
}

func TestMovedJoinIsFullAcrossTwoKeySchemaIDs(t *testing.T) {
	left := keyedBy("parents", schemaID(7))
	for how, join := range movedMeetings {
		t.Run(how, func(t *testing.T) {
			d, full := meet(t, join, twelve, left, left, keyedBy("children", schemaID(41)))
			operatortest.WantTable(t, d, joined, full)
		})
	}
}

func TestJoinInPlaceIsFullAcrossTwoKeySchemaIDs(t *testing.T) {
	left := keyedBy("parents", schemaID(7))
	d, full := meet(t, inPlace, twelve, left, left, keyedBy("children", schemaID(41)))
	operatortest.WantTable(t, d, joined, full)
}

func TestKeySchemaIDsAreComparedAcrossPartitions(t *testing.T) {
	b, left, right := topology.New(), keyedBy("parents", schemaID(7)), keyedBy("children", schemaID(41))
	ktable.To(inPlace(ktable.From(b, left), ktable.From(b, right)), joined)
	d := operatortest.Start(t, b, twelve)
	streamstest.Send(d, left, "P", "parent")
	operatortest.WantWrites(t, d, joined)
	streamstest.Send(d, right, "P", "child")
	operatortest.WantWrites(t, d, joined, "P=parent+child")
}

func TestJoinInPlaceIsFullAcrossKeySchemaIDsOnOnePartition(t *testing.T) {
	left := keyedBy("parents", schemaID(7))
	d, full := meet(t, inPlace, streamstest.Config{Partitions: 1}, left, left, keyedBy("children", schemaID(41)))
	operatortest.WantTable(t, d, joined, full)
}

func TestTablesWithDifferentKeySerdesJoinWhenMoved(t *testing.T) {
	left := keyedBy("parents", serde.JSON[string]())
	for how, join := range movedMeetings {
		t.Run(how, func(t *testing.T) {
			d, full := meet(t, join, streamstest.Config{}, left, left, children)
			operatortest.WantTable(t, d, joined, full)
		})
	}
}

func TestTablesWithDifferentKeySerdesJoinInPlace(t *testing.T) {
	left := keyedBy("parents", serde.JSON[string]())
	d, full := meet(t, inPlace, streamstest.Config{}, left, left, children)
	operatortest.WantTable(t, d, joined, full)
}

func TestJoinedRowHasTheLaterTimeOfItsSides(t *testing.T) {
	b := topology.New()
	ktable.To(inPlace(ktable.From(b, parents), ktable.From(b, children)), joined)
	d := operatortest.Start(t, b, streamstest.Config{})
	type record = topology.Record[string, string]

	streamstest.SendRecord(d, parents, record{Key: "k", Value: "l", Time: time.UnixMilli(50)})
	streamstest.SendRecord(d, children, record{Key: "k", Value: "r", Time: time.UnixMilli(20)})
	operatortest.WantEqual(t, operatortest.Records(t, d, joined), []record{{Key: "k", Value: "l+r", Time: time.UnixMilli(50)}})
	streamstest.SendRecord(d, children, record{Key: "k", NullValue: true, Time: time.UnixMilli(70)})
	operatortest.WantEqual(t, operatortest.Records(t, d, joined), []record{{Key: "k", NullValue: true, Time: time.UnixMilli(70)}})
}
