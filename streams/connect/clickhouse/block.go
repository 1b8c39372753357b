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
)

var ownColumns = []rows.Column{
	{Name: partitionColumn, Type: &rows.Type{Kind: rows.Int32}},
	{Name: offsetColumn, Type: &rows.Type{Kind: rows.Int64}},
	{Name: timestampColumn, Type: &rows.Type{Kind: rows.Timestamp, Scale: 3}},
	{Name: deletedColumn, Type: &rows.Type{Kind: rows.Bool}},
}

// A block is the rows of one insert. It has the columns for which some row has a
// value, and the server gives the others their defaults.
type block struct {
	table    *table
	columns  []column
	vectors  []*vector
	rows     int
	bindings map[*rows.Layout]*binding
	own      [4]rows.Value
}

// A binding says where the values of a layout go, followed by those of ownColumns.
type binding struct {
	places []int // in the block, or -1
	puts   []put
	err    error

	lacking []*vector
	width   int // of the block, when lacking was worked out
}

func newBlock(t *table) *block { return &block{table: t, bindings: map[*rows.Layout]*binding{}} }

// sampleRows are enough to guess how much room the rest will take.
const sampleRows = 256

// expect makes room for a number of rows like those so far, which spares the copies of growing by steps.
func (b *block) expect(rows int) {
	for _, v := range b.vectors {
		v.reserve(float64(rows) / float64(b.rows))
	}
}

// add returns why the table cannot hold the row. The block can then still judge rows, but cannot be sent.
func (b *block) add(record *kgo.Record, row rows.Row) error {
	to := b.bindings[row.Layout]
	if to == nil {
		to = &binding{}
		to.err = b.bind(to, row.Layout)
		b.bindings[row.Layout] = to
	}
	if to.err != nil {
		return to.err
	}
	b.own[0].Int, b.own[1].Int, b.own[2].Int, b.own[3].Int = int64(record.Partition), record.Offset, task.Timestamp(record.Timestamp), 0
	if row.Deleted {
		b.own[3].Int = 1
	}
	for i, put := range to.puts {
		var err error
		if i < len(row.Values) {
			err = put(&row.Values[i])
		} else if put != nil {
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
				to.lacking = append(to.lacking, v)
			}
		}
	}
	for _, v := range to.lacking {
		v.skip()
	}
	b.rows++
	return nil
}

func (b *block) bind(to *binding, layout *rows.Layout) error {
	for i, from := range slices.Concat(layout.Columns, ownColumns) {
		if i >= len(layout.Columns) && !b.table.has(from.Name) {
			to.places, to.puts = append(to.places, -1), append(to.puts, nil)
			continue
		}
		place, err := b.include(from.Name)
		if err != nil {
			return b.table.mismatch(from.Name, err)
		}
		put, err := converter{b.table.server.wideTimes}.into(b.vectors[place], from.Type)
		if err != nil {
			return b.table.mismatch(from.Name, err)
		}
		to.places, to.puts = append(to.places, place), append(to.puts, put)
	}
	return nil
}

// include takes a column of the table's into the block.
func (b *block) include(name string) (place int, err error) {
	place = columnNamed(b.columns, name)
	if place >= 0 {
		return place, nil
	}
	c := b.table.columns[columnNamed(b.table.columns, name)]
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
	pieces := [][]byte{binary.AppendUvarint(binary.AppendUvarint(nil, uint64(len(b.columns))), uint64(b.rows))}
	for i, c := range b.columns {
		pieces = b.vectors[i].appendTo(append(pieces, appendString(appendString(nil, []byte(inputName(i))), []byte(c.sent().String()))))
	}
	return pieces
}
