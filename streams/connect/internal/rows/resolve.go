package rows

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/weirstreams/weir/internal/avrowire"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/serde/schemaregistry"
)

// ReadAs gives the decoder a reader's schema for values, or none if id is 0. At any depth, a
// field then has the name of the reader's field whose alias it is, and a field that a record
// lacks has the reader's default, unless that is null. Unlike in Avro, no value is lost or
// converted: each keeps its writer's type, and a field that the reader lacks stays.
func (d *Decoder) ReadAs(id uint32) error {
	if id == d.readerID {
		return nil
	}
	var reader *Type
	if id != 0 {
		var err error
		if reader, err = d.valueSchema(id); err != nil {
			return err
		}
	}
	d.readerID, d.readerType, d.lastTypes = id, reader, [2]*Type{}
	clear(d.resolved)
	clear(d.layouts)
	return nil
}

// Reader returns the id of the reader's schema, or 0.
func (d *Decoder) Reader() uint32 { return d.readerID }

// DecodeAsReader makes the schema of a record's value the reader's, and decodes the record.
func (d *Decoder) DecodeAsReader(key, value []byte) (Row, error) {
	if framed(value) {
		if err := d.ReadAs(binary.BigEndian.Uint32(value[1:])); err != nil {
			return Row{}, err
		}
	}
	return d.Decode(key, value)
}

// Fields returns the columns that the values of a schema give. It returns none for id 0.
func (d *Decoder) Fields(id uint32) ([]Column, error) {
	if id == 0 {
		return nil, nil
	}
	t, err := d.valueSchema(id)
	if err != nil {
		return nil, err
	}
	return columnsOf(d.resolve(t), ValueColumn), nil
}

// Supersedes reports whether a schema of values should take the reader's place, as one that
// was registered later does. The registry cannot order two that rename each other's fields,
// since a field that is renamed back and forth brings an earlier id back. Of those the one
// wins whose records are the latest, and latest says whether this one's are.
func (d *Decoder) Supersedes(id uint32, latest bool) (bool, error) {
	if d.readerID == 0 || id == d.readerID {
		return d.readerID == 0, nil
	}
	t, err := d.valueSchema(id)
	if err != nil {
		return false, err
	}
	if renames(t, d.readerType) && renames(d.readerType, t) {
		return latest, nil
	}
	pair := [2]uint32{id, d.readerID}
	later, known := d.later[pair]
	if known {
		return later, nil
	}
	// Ids rise too, but a schema keeps the id that it first got under any subject.
	versions, err := d.registry.Versions(schemaregistry.TopicName(serde.Binding{Topic: d.topic}, ""))
	if errors.Is(err, serde.ErrUnavailable) {
		return false, retry.Later(err)
	}
	later = id > d.readerID
	if own, readers := slices.Index(versions, id), slices.Index(versions, d.readerID); own >= 0 && readers >= 0 {
		later = own > readers
	}
	d.later[pair] = later
	return later, nil
}

func (d *Decoder) valueSchema(id uint32) (*Type, error) {
	t, err := d.schema(schemaName{id: id})
	if errors.Is(err, serde.ErrUnavailable) {
		return nil, retry.Later(err)
	}
	return t, err
}

// resolve returns the type with which a writer's values are read.
func (d *Decoder) resolve(writer *Type) *Type {
	if d.readerType == nil || writer == d.readerType {
		return writer
	}
	if d.resolved[writer] == nil {
		d.resolved[writer] = newResolver().resolve(writer, d.readerType)
	}
	return d.resolved[writer]
}

func renames(reader, writer *Type) bool {
	r := newResolver()
	r.resolve(writer, reader)
	return r.renamed
}

// A resolver copies a writer's type, and gives its records the reader's names. The reader's
// fields with defaults follow a record's own, beyond those that are on the wire.
type resolver struct {
	records map[[2]*Type]*Type
	renamed bool
}

func newResolver() *resolver { return &resolver{records: map[[2]*Type]*Type{}} }

func (r *resolver) resolve(writer, reader *Type) *Type {
	if len(writer.branches) > 0 {
		return r.union(writer, reader)
	}
	reader = counterpart(writer, reader)
	switch {
	case reader == nil:
	case writer.Kind == Record:
		return r.record(writer, reader)
	case writer.Item != nil:
		t := *writer
		t.Item = r.resolve(writer.Item, reader.Item)
		return &t
	}
	return writer
}

// union also takes a record within itself.
func (r *resolver) union(writer, reader *Type) *Type {
	t := *writer
	t.branches = make([]*Type, len(writer.branches))
	for i, branch := range writer.branches {
		t.branches[i] = r.resolve(branch, reader)
		if resolved := t.branches[i]; t.Kind != JSON && resolved != branch {
			t.Item, t.Fields, t.labels = resolved.Item, resolved.Fields, resolved.labels
		}
	}
	return &t
}

// counterpart returns the reader's type, or the branch of it, that is of a writer's kind, or nil.
func counterpart(writer, reader *Type) (found *Type) {
	if len(reader.branches) == 0 && reader.wire.Kind == writer.wire.Kind {
		return reader
	}
	for _, branch := range reader.branches {
		if t := counterpart(writer, branch); t != nil && (found == nil || t.wire.Name == writer.wire.Name) {
			found = t
		}
	}
	return found
}

func (r *resolver) record(writer, reader *Type) *Type {
	pair := [2]*Type{writer, reader}
	if t := r.records[pair]; t != nil {
		return t
	}
	t := *writer
	t.Fields, t.labels = slices.Clone(writer.Fields), slices.Clone(writer.labels)
	readers := make([]*Type, len(writer.Fields))
	for j, field := range reader.Fields {
		i := slices.IndexFunc(writer.Fields, func(c Column) bool { return c.Name == field.Name })
		if i < 0 {
			i = slices.IndexFunc(t.Fields[:len(readers)], func(c Column) bool { return field.Renames(c) && !Has(reader.Fields, c.Name) })
			r.renamed = r.renamed || i >= 0
		}
		switch {
		case i >= 0:
			t.Fields[i].Name, t.Fields[i].AvroName, t.Fields[i].Aliases, t.labels[i], readers[i] = field.Name, field.AvroName, field.Aliases, reader.labels[j], field.Type
		case field.Default != nil && !field.Default.Null:
			t.Fields, t.labels = append(t.Fields, field), append(t.labels, reader.labels[j])
		}
	}
	r.records[pair] = &t
	for i, fieldType := range readers {
		if fieldType != nil {
			t.Fields[i].Type = r.resolve(writer.Fields[i].Type, fieldType)
		}
	}
	return &t
}

// written is how many of the columns that a type gives are on the wire. The others are defaults.
func (t *Type) written() int {
	switch {
	case t == nil:
		return 0
	case t.Kind != Record:
		return 1
	}
	return len(t.wire.Option(avrowire.Record).Fields)
}
