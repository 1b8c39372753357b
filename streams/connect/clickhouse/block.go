package clickhouse

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/streams/connect/internal/rows"
)

// The columns that the sink fills from what Kafka says of a record, if the table has them.
const (
	partitionColumn = "_partition"
	offsetColumn    = "_offset"
	timestampColumn = "_timestamp"
	deletedColumn   = "_deleted"
	versionColumn   = "_version" // only if the table is versioned by it
)

var ownColumns = []rows.Column{
	{Name: partitionColumn, Type: &rows.Type{Kind: rows.Int32}},
	{Name: offsetColumn, Type: &rows.Type{Kind: rows.Int64}},
	{Name: timestampColumn, Type: &rows.Type{Kind: rows.Timestamp, Scale: 3}},
	{Name: deletedColumn, Type: &rows.Type{Kind: rows.Bool}},
	{Name: versionColumn, Type: &rows.Type{Kind: rows.Int64}},
}

func isOwn(name string) bool { return name != versionColumn && fieldNamed(ownColumns, name) >= 0 }

func (t *table) owns(name string) bool {
	return isOwn(name) || name == versionColumn && t.mode == Mirror && (!t.exists() || t.versionedBy() == name)
}

// A block is the rows of one insert. It has the columns for which some row has a
// value, and the server gives the others their defaults.
type block struct {
	table    *table
	columns  []column
	vectors  []*vector
	rows     int
	bindings []*binding
	own      [5]rows.Value

	rewrites int  // of the table, when the block was made
	ranked   bool // it has versions in place of offsets
}

// A binding says where the values of a layout go, followed by those of ownColumns.
type binding struct {
	converter
	layout *rows.Layout
	places []int // in the block, or -1
	puts   []put

	lacking []func()
	width   int // of the block, when lacking was worked out
}

// sampleRows are enough to guess how much room the rest will take.
const sampleRows = 256

// expect makes room for a number of rows like those so far, which spares the copies of growing by steps.
func (b *block) expect(rows int) {
	for _, v := range b.vectors {
		v.reserve(float64(rows) / float64(b.rows))
	}
}

// add returns why the table cannot hold the row. The block can then still judge rows, but cannot be sent.
func (b *block) add(to *binding, record *kgo.Record, row rows.Row, version int64) error {
	b.own[0].Int, b.own[1].Int, b.own[2].Int, b.own[3].Int, b.own[4].Int = int64(record.Partition), record.Offset, task.Timestamp(record.Timestamp), 0, version
	if b.ranked {
		b.own[1].Int = version
	}
	if row.Deleted {
		b.own[3].Int = 1
	}
	for i, put := range to.puts {
		if put == nil { // the table lacks the column
			continue
		}
		var err error
		if i < len(row.Values) {
			err = put(&row.Values[i])
		} else {
			err = put(&b.own[i-len(row.Values)])
		}
		if err != nil {
			return b.table.mismatch(b.columns[to.places[i]].name, err)
		}
	}
	if to.width != len(b.vectors) {
		to.width, to.lacking = len(b.vectors), nil
		for place, v := range b.vectors {
			if !slices.Contains(to.places, place) {
				to.lacking = append(to.lacking, to.absent(v, b.columns[place]))
			}
		}
	}
	for _, fill := range to.lacking {
		fill()
	}
	b.rows++
	return nil
}

func (b *block) bind(layout *rows.Layout, schema uint32) (*binding, error) {
	t := b.table
	to, columns := &binding{converter: converter{t.server.wideTimes, schema}, layout: layout}, match(t.columns, layout.Columns)
	for _, own := range ownColumns {
		columns = append(columns, slices.IndexFunc(t.columns, func(c column) bool { return c.name == own.Name && t.owns(c.name) }))
	}
	for i, from := range slices.Concat(layout.Columns, ownColumns) {
		if columns[i] < 0 {
			to.places, to.puts = append(to.places, -1), append(to.puts, nil)
			continue
		}
		c := t.columns[columns[i]]
		place, err := b.include(c)
		if err != nil {
			return nil, t.mismatch(c.name, err)
		}
		put, err := to.into(b.vectors[place], from.Type)
		if err != nil {
			return nil, t.mismatch(c.name, err)
		}
		to.places, to.puts = append(to.places, place), append(to.puts, put)
	}
	// The server cannot tell a row from before a field, which has its default, from one that has dropped it.
	for _, c := range t.columns {
		if c.defaulted() == nil {
			continue
		}
		if _, err := b.include(c); err != nil {
			return nil, t.mismatch(c.name, err)
		}
	}
	b.bindings = append(b.bindings, to)
	return to, nil
}

// include takes a column of the table's into the block.
func (b *block) include(c column) (place int, err error) {
	place = columnNamed(b.columns, c.name)
	if place >= 0 {
		return place, nil
	}
	v, err := newVector(c.dataType)
	if err != nil {
		return 0, err
	}
	for range b.rows {
		v.skip()
	}
	b.columns, b.vectors = append(b.columns, c), append(b.vectors, v)
	return len(b.columns) - 1, nil
}

// inputName is what a column is called on its way in, where its own name might mean something else.
func inputName(place int) string { return fmt.Sprint("c", place) }

// native returns the block in pieces that follow each other.
func (b *block) native() [][]byte {
	pieces := [][]byte{blockHeader(len(b.columns), b.rows)}
	for i, c := range b.columns {
		pieces = b.vectors[i].appendTo(append(pieces, columnHeader(inputName(i), c.sent().String())))
	}
	return pieces
}

func blockHeader(columns, rows int) []byte {
	return binary.AppendUvarint(binary.AppendUvarint(nil, uint64(columns)), uint64(rows))
}

func columnHeader(name, dataType string) []byte {
	return appendString(appendString(nil, []byte(name)), []byte(dataType))
}
