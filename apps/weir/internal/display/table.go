package display

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/apps/weir/internal/scalar"
	"github.com/weirstreams/weir/streams"
)

// A Table holds the last record of each key, in memory. Its zero value is empty.
type Table struct {
	// Keyless counts the records that have no place in it.
	Keyless int

	last map[string]*kgo.Record
}

// Add takes each partition's records in their order.
func (t *Table) Add(r *kgo.Record) {
	if r.Key == nil {
		t.Keyless++
		return
	}
	// A key is in two partitions once a topic has grown, and then only time can tell.
	if old := t.last[string(r.Key)]; old != nil && old.Partition != r.Partition &&
		cmp.Or(streams.Timestamp(old).Compare(streams.Timestamp(r)), cmp.Compare(old.Partition, r.Partition)) > 0 {
		return
	}
	// Copies, since a record keeps all of its fetch alive.
	kept := &kgo.Record{Key: bytes.Clone(r.Key), Value: bytes.Clone(r.Value), Partition: r.Partition, Offset: r.Offset, Timestamp: r.Timestamp}
	for _, header := range r.Headers {
		kept.Headers = append(kept.Headers, kgo.RecordHeader{Key: header.Key, Value: bytes.Clone(header.Value)})
	}
	if t.last == nil {
		t.last = map[string]*kgo.Record{}
	}
	t.last[string(r.Key)] = kept
}

// Rows returns the records of the keys that are not deleted, in the order of the keys.
func (t *Table) Rows(l Layout) []*kgo.Record {
	type row struct {
		key    scalar.Key
		record *kgo.Record
	}
	var rows []row
	for _, r := range t.last {
		if r.Value != nil {
			key, _ := l.KeySchemas.Key(r.Key, l.KeyFormat) // one that cannot be read goes by its bytes, and is reported when shown
			rows = append(rows, row{key, r})
		}
	}
	slices.SortFunc(rows, func(a, b row) int {
		return cmp.Or(cmp.Compare(a.key, b.key), bytes.Compare(a.record.Key, b.record.Key))
	})
	records := make([]*kgo.Record, len(rows))
	for i, row := range rows {
		records[i] = row.record
	}
	return records
}
