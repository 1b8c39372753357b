package rows

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/serde/schemaregistry"
)

// ErrBadRecord is matched by an error of [Decoder.Decode] that is the record's own fault,
// so that it may become a dead letter.
var ErrBadRecord = errors.New("the record cannot be read")

// A Decoder is for one goroutine at a time.
type Decoder struct {
	registry *schemaregistry.Client
	topic    string
	schemas  map[schemaName]parsed
	layouts  map[[2]*Type]*Layout
	reader   reader

	// These are for ReadAs.
	readerID   uint32
	readerType *Type
	resolved   map[*Type]*Type
	later      map[[2]uint32]bool // whether the first schema was registered after the second

	// Most records are like the one before.
	lastTypes  [2]*Type
	lastLayout *Layout

	// These are room to work in, for a key and for a value.
	fields [2][]Value
	texts  [2][]byte
}

// A schemaName has the part of the record, since a topic's keys and values may be in
// different contexts of the registry, each with its own ids.
type schemaName struct {
	id  uint32
	key bool
}

type parsed struct {
	*Type
	err error
}

// NewDecoder does no I/O.
func NewDecoder(registry *schemaregistry.Client, topic string) *Decoder {
	return &Decoder{
		registry: registry, topic: topic,
		schemas: map[schemaName]parsed{}, layouts: map[[2]*Type]*Layout{}, resolved: map[*Type]*Type{}, later: map[[2]uint32]bool{},
	}
}

// Decode reads a record's key and value, either of which may be nil. The row stays valid
// for as long as they do not change. The key may also be plain text, with no framing.
//
// A field that both have is one column, of the key's type. The record is refused if they
// disagree on it, since a tombstone could not then find the row; a null in the value does not count.
//
// An error matches [ErrBadRecord], or is marked by package retry because the registry is
// unavailable, or else would be the same for every record.
func (d *Decoder) Decode(key, value []byte) (Row, error) {
	var (
		keyType, valueType *Type
		k, v               Value
		err                error
	)
	switch {
	case key == nil:
	case framed(key):
		keyType, k, err = d.unframe("key", key, &d.fields[0])
	case utf8.Valid(key) && bytes.IndexByte(key, 0) < 0:
		keyType, k = plainText, Value{Bytes: key}
	default:
		err = bad("its key is neither text nor Avro in the registry's framing")
	}
	switch {
	case err != nil || value == nil:
	case framed(value):
		valueType, v, err = d.unframe("value", value, &d.fields[1])
	default:
		err = bad("its value is not Avro in the registry's framing; a sink cannot read plain JSON or text, so write the topic in Avro")
	}
	if err != nil {
		return Row{}, err
	}
	if keyType == nil && valueType == nil {
		return Row{}, bad("it is a tombstone with no key, so it names no row to delete")
	}

	layout := d.layout([2]*Type{keyType, valueType}, value)
	row := Row{layout, d.reader.cut(len(layout.Columns)), valueType == nil}
	if layout.BareKey {
		row.Values[0] = k
	} else {
		copy(row.Values, k.Items)
	}
	fields := v.Items
	if valueType != nil && valueType.Kind != Record {
		fields = []Value{v}
	}
	for i, place := range layout.places {
		if place == nowhere {
			continue
		}
		if place >= layout.Keys {
			row.Values[place] = fields[i]
		} else if column := layout.Columns[place]; !d.agree(column.Type, &row.Values[place], layout.value[i].Type, &fields[i]) {
			return Row{}, bad("its key and its value disagree on field %q; make them equal, or rename one", column.Name)
		}
	}
	return row, nil
}

func (d *Decoder) layout(types [2]*Type, value []byte) *Layout {
	if types != d.lastTypes {
		if d.layouts[types] == nil {
			d.layouts[types] = newLayout(types[0], types[1], d.readerType)
			if types[1] != nil {
				d.layouts[types].Schema = binary.BigEndian.Uint32(value[1:])
			}
		}
		d.lastTypes, d.lastLayout = types, d.layouts[types]
	}
	return d.lastLayout
}

// Release ends the life of all rows so far, so that the next may take their memory.
func (d *Decoder) Release() {
	r := &d.reader
	clear(r.slab[:len(r.slab)-len(r.values)])
	r.values = r.slab
}

// agree compares texts, since the two types may differ as a number does from a string.
func (d *Decoder) agree(keyType *Type, key *Value, valueType *Type, value *Value) bool {
	if key.Null || value.Null {
		return value.Null
	}
	if keyType.Kind == Int64 && (valueType.Kind == Int64 || valueType.Kind == Int32) {
		return key.Int == value.Int
	}
	d.texts[0], d.texts[1] = keyType.AppendText(d.texts[0][:0], key), valueType.AppendText(d.texts[1][:0], value)
	return bytes.Equal(d.texts[0], d.texts[1])
}

func framed(data []byte) bool { return len(data) >= 5 && data[0] == 0 }

// unframe gives no type for a null, which means the same as a missing key or value.
func (d *Decoder) unframe(part string, data []byte, fields *[]Value) (*Type, Value, error) {
	id := binary.BigEndian.Uint32(data[1:])
	t, err := d.schema(schemaName{id, part == "key"})
	switch {
	case errors.Is(err, serde.ErrUnavailable):
		return nil, Value{}, retry.Later(err)
	case errors.Is(err, serde.ErrMisconfigured):
		return nil, Value{}, err
	case err != nil:
		return nil, Value{}, bad("its %s names schema %d: %w", part, id, err)
	}
	if part == "value" {
		t = d.resolve(t)
	}
	v, err := d.reader.decode(t, data[5:], fields)
	switch {
	case err != nil:
		return nil, v, bad("its %s does not fit schema %d: %w", part, id, err)
	case v.Null:
		return nil, v, nil
	}
	return t, v, nil
}

func (d *Decoder) schema(name schemaName) (*Type, error) {
	p, ok := d.schemas[name]
	if !ok {
		schema, err := d.registry.Schema(schemaregistry.TopicName(serde.Binding{Topic: d.topic, Key: name.key}, ""), name.id)
		if err != nil {
			return nil, err
		}
		if schema.Type == sr.TypeAvro {
			p.Type, p.err = Parse(schema.Text, schema.Referenced...)
		} else {
			p.err = fmt.Errorf("it is %v, and a sink reads only Avro", schema.Type)
		}
		d.schemas[name] = p
	}
	return p.Type, p.err
}

func bad(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrBadRecord, fmt.Errorf(format, args...))
}
