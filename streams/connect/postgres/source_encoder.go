package postgres

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/streams/connect/internal/link"
	"github.com/weirstreams/weir/streams/connect/postgres/internal/pgavro"
)

// An encoder makes records of the rows of a table that has one shape. It never changes.
type encoder struct {
	table          string
	out            link.Output
	columns        []pgavro.Column // without the excluded ones
	shapeAt        []int           // where each of those is among the shape's
	keyAt          []int
	key, value     *pgavro.Codec
	layout         *pgavro.Layout // of value
	keyID, valueID uint32
	deadLetters    link.Output // without a name if there are none
	place          kgo.TopicPartitioner
}

func (e *encoder) index(column string) int {
	return slices.IndexFunc(e.columns, func(c pgavro.Column) bool { return c.Name == column })
}

// A batch is records for one Kafka transaction. Their keys and values share its bytes.
type batch struct {
	records     []kgo.Record
	bytes       []byte
	deadLetters int
}

// recordOverhead is what a batch of one record takes beside its key and value.
const recordOverhead = 128

// keyOf returns a row's record key, or nil if it has none.
func (e *encoder) keyOf(row [][]byte) []byte {
	if row == nil {
		return nil
	}
	key, _ := e.key.Append(framed(nil, e.keyID), row) // add reports the error
	return key
}

// add appends a row, or its tombstone. kept has the Avro of values that the row lacks, or is nil.
func (e *encoder) add(b *batch, row, kept [][]byte, deleted bool) error {
	start := len(b.bytes)
	all, err := e.key.Append(framed(b.bytes, e.keyID), row)
	split := len(all)
	if err == nil && !deleted {
		all, err = e.value.AppendKept(framed(all, e.valueID), row, kept)
	}
	if err != nil {
		return e.reject(b, row, "undecodable", adviseAsText(e.table, err))
	}
	if size := len(all) - start + recordOverhead; size > int(e.out.Limit) {
		return e.reject(b, row, "oversized", fmt.Errorf("it takes %d bytes, and topic %q takes %d; raise the topic's max.message.bytes", size, e.out.Name, e.out.Limit))
	}
	b.bytes, b.records = all, append(b.records, kgo.Record{Topic: e.out.Name, Key: all[start:split:split]})
	record := &b.records[len(b.records)-1]
	if !deleted {
		record.Value = slices.Clip(all[split:])
	}
	record.Partition = e.partition(record)
	return nil
}

func (e *encoder) partition(r *kgo.Record) int32 {
	return int32(e.place.Partition(r, int(e.out.Partitions)))
}

// addChange is add for a row from the stream, whose text the server may not have checked.
func (e *encoder) addChange(b *batch, row, kept [][]byte, deleted bool) error {
	for i, text := range row {
		if (!deleted || e.columns[i].Key) && !utf8.Valid(text) {
			return e.reject(b, row, "undecodable", fmt.Errorf("column %q is not UTF-8, as Avro's strings must be", e.columns[i].Name))
		}
	}
	return e.add(b, row, kept, deleted)
}

func framed(dst []byte, schemaID uint32) []byte {
	return binary.BigEndian.AppendUint32(append(dst, 0), schemaID)
}

// A rowError is about a row that cannot be delivered as it is.
type rowError struct{ error }

func (e rowError) Unwrap() error { return e.error }

// reject appends a dead letter for a row, or else returns the cause with the row's key.
func (e *encoder) reject(b *batch, row [][]byte, reason string, cause error) error {
	var key []string
	for _, i := range e.keyAt {
		key = append(key, fmt.Sprintf("%s=%.100q", e.columns[i].Name, string(row[i])))
	}
	cause = fmt.Errorf("row %s: %w", strings.Join(key, ", "), cause)
	if e.deadLetters.Name == "" {
		return rowError{fmt.Errorf("%w; or set DeadLetterTopic (--dead-letter-topic)", cause)}
	}
	letter := kgo.Record{Topic: e.deadLetters.Name, Key: e.asJSON(row, true), Value: e.asJSON(row, false), Headers: []kgo.RecordHeader{
		{Key: "__streams.errors.message", Value: []byte(cause.Error())},
		{Key: "__weir.errors.reason", Value: []byte(reason)},
		{Key: "__weir.errors.table", Value: []byte(e.table)},
	}}
	const headerRoom = 256
	if len(letter.Key)+len(letter.Value)+len(cause.Error())+len(e.table)+headerRoom > int(e.deadLetters.Limit) {
		letter.Value = nil // the row is still in its table
	}
	// Chunks and transactions end by the size of these bytes.
	start := len(b.bytes)
	b.bytes = append(b.bytes, letter.Value...)
	if letter.Value != nil {
		letter.Value = slices.Clip(b.bytes[start:])
	}
	b.records, b.deadLetters = append(b.records, letter), b.deadLetters+1
	return nil
}

func (e *encoder) asJSON(row [][]byte, keyOnly bool) []byte {
	texts := map[string]*string{}
	for i, c := range e.columns {
		if c.Key || !keyOnly {
			texts[c.Name] = nil
			if row[i] != nil {
				texts[c.Name] = new(string(row[i]))
			}
		}
	}
	text, _ := json.Marshal(texts) // strings always have a form
	return text
}
