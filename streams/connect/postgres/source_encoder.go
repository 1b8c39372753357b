package postgres

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weirstreams/weir/serde/schemaregistry"
	"github.com/weirstreams/weir/streams/connect/internal/link"
	"github.com/weirstreams/weir/streams/connect/postgres/internal/pgavro"
)

// An encoder makes records of the rows that a table has between two changes to its columns.
type encoder struct {
	table          string
	out            link.Output
	columns        []pgavro.Column
	keyAt          []int
	key, value     *pgavro.Codec
	layout         *pgavro.Layout // of value
	keyID, valueID uint32
	deadLetters    link.Output // without a name if there are none
	place          kgo.TopicPartitioner
}

// schemas makes encoders, and knows the layouts of the records that they wrote. It is safe for concurrent use.
type schemas struct {
	db          *database
	registry    *schemaregistry.Client
	asText      []string
	deadLetters link.Output
	layouts     sync.Map // by schema id
}

// newEncoder registers the schemas, which asks the registry only for a new one.
func (s *schemas) newEncoder(ctx context.Context, db querier, table string, out link.Output, attributes []attribute, key []string) (_ *encoder, err error) {
	e := &encoder{table: table, out: out, deadLetters: s.deadLetters, place: kgo.StickyKeyPartitioner(nil).ForTopic(out.Name)}
	for _, a := range attributes {
		column := pgavro.Column{Name: a.Name, AsText: slices.Contains(s.asText, table+"."+a.Name), Key: slices.Contains(key, a.Name)}
		if column.Type, err = s.db.findType(ctx, db, a.Type, a.Modifier); err != nil {
			return nil, err
		}
		e.columns = append(e.columns, column)
	}
	for _, name := range key {
		e.keyAt = append(e.keyAt, e.index(name))
	}
	if slices.Contains(e.keyAt, -1) {
		return nil, fmt.Errorf("it no longer has the key %q; %s", key, reloadAdvice(out.Name))
	}
	if e.value, err = pgavro.Value(out.Name, e.columns); err == nil {
		e.key, err = pgavro.Key(out.Name, e.columns, e.keyAt)
	}
	if err != nil {
		return nil, e.advise(err)
	}
	e.layout, err = pgavro.ParseLayout(e.value.Schema)
	if err != nil {
		return nil, err
	}
	if e.keyID, err = s.register(out.Name+"-key", e.key); err == nil {
		e.valueID, err = s.register(out.Name+"-value", e.value)
	}
	return e, err
}

func (s *schemas) register(subject string, codec *pgavro.Codec) (uint32, error) {
	id, err := s.registry.Register(subject, sr.Schema{Schema: codec.Schema, Type: sr.TypeAvro})
	if err != nil {
		return 0, fmt.Errorf("cannot register its schema: %w", err)
	}
	return id, nil
}

func reloadAdvice(topic string) string {
	return fmt.Sprintf("delete topic %q, and the table is loaded afresh", topic)
}

func (e *encoder) index(column string) int {
	return slices.IndexFunc(e.columns, func(c pgavro.Column) bool { return c.Name == column })
}

func (e *encoder) advise(err error) error {
	if bad, ok := errors.AsType[*pgavro.ColumnError](err); ok {
		return fmt.Errorf("%w; to deliver it as a string, add %q to AsText (--as-text)", err, e.table+"."+bad.Column)
	}
	return err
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
		return e.reject(b, row, "undecodable", e.advise(err))
	}
	if size := len(all) - start + recordOverhead; size > int(e.out.Limit) {
		return e.reject(b, row, "oversized", fmt.Errorf("it takes %d bytes, and topic %q takes %d; raise the topic's max.message.bytes", size, e.out.Name, e.out.Limit))
	}
	b.bytes, b.records = all, append(b.records, kgo.Record{Topic: e.out.Name, Key: all[start:split:split]})
	record := &b.records[len(b.records)-1]
	if !deleted {
		record.Value = slices.Clip(all[split:])
	}
	record.Partition = int32(e.place.Partition(record, int(e.out.Partitions)))
	return nil
}

// addChange is add for a row from the stream, whose text the server may not have checked.
func (e *encoder) addChange(b *batch, row, kept [][]byte, deleted bool) error {
	for i, text := range row {
		if (!deleted || e.columns[i].Key) && !utf8.Valid(text) {
			return e.reject(b, row, "undecodable", fmt.Errorf("column %q is not UTF-8, as Avro's strings must be; fix the row, and %s", e.columns[i].Name, reloadAdvice(e.out.Name)))
		}
	}
	return e.add(b, row, kept, deleted)
}

func framed(dst []byte, schemaID uint32) []byte {
	return binary.BigEndian.AppendUint32(append(dst, 0), schemaID)
}

// reject appends a dead letter for a row, or else returns the cause with the row's key.
func (e *encoder) reject(b *batch, row [][]byte, reason string, cause error) error {
	var key []string
	for _, i := range e.keyAt {
		key = append(key, fmt.Sprintf("%s=%.100q", e.columns[i].Name, string(row[i])))
	}
	cause = fmt.Errorf("row %s: %w", strings.Join(key, ", "), cause)
	if e.deadLetters.Name == "" {
		return fmt.Errorf("%w; or set DeadLetterTopic (--dead-letter-topic)", cause)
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

// layoutOf returns nil for a value without a schema, such as a tombstone.
func (s *schemas) layoutOf(r *kgo.Record) (*pgavro.Layout, error) {
	if len(r.Value) < frameSize {
		return nil, nil
	}
	id := binary.BigEndian.Uint32(r.Value[1:])
	known, _ := s.layouts.Load(id)
	if l, ok := known.(*pgavro.Layout); ok {
		return l, nil
	}
	schema, err := s.registry.Schema(r.Topic+"-value", id)
	if err != nil {
		return nil, err
	}
	l, err := pgavro.ParseLayout(schema.Text)
	if err != nil {
		return nil, fmt.Errorf("schema %d is not one that a source writes: %w", id, err)
	}
	s.layouts.Store(id, l)
	return l, nil
}
