package record

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weirstreams/weir/apps/weir/internal/avroconv"
	"github.com/weirstreams/weir/internal/avrowire"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/serde/schemaregistry"
)

// HeaderSize is that of registry framing: a zero, and a schema's id.
const HeaderSize = 5

// A Schema is an Avro type that a registry has, or that of the rows in such an envelope.
type Schema struct {
	*avrowire.Type
	ID uint32

	// Qualifier is the subject that the ID must be asked for with, if any. See schemaregistry.Schema.
	Qualifier string

	// Unwrapped says that the type is not the id's, but that of its field "after".
	Unwrapped bool
	after     *Schema // nil unless the type is Debezium's envelope

	// OfTable says that weir's source has written it. When a table's columns change, the source
	// writes each row again that no longer reads the same, and it may go back to an earlier schema.
	OfTable bool

	marksDeletes bool // it has the field deletedMark
}

// Schemas is a registry's, parsed, for the records of one subject or of none. The subject
// decides which of the registry's contexts an id is of. It is safe for concurrent use.
type Schemas struct {
	Registry *schemaregistry.Client // nil if none was given

	subject string
	root    *Schemas // nil for the one with no subject, which holds the others

	adding    sync.Mutex
	byID      atomic.Pointer[map[uint32]*Schema]
	bySubject atomic.Pointer[map[string]*Schemas]
}

// Under returns the schemas for the records of a subject.
func (s *Schemas) Under(subject string) *Schemas {
	root := cmp.Or(s.root, s)
	if subject == "" {
		return root
	}
	if under, ok := lookUp(&root.bySubject, subject); ok {
		return under
	}
	return remember(&root.adding, &root.bySubject, subject, &Schemas{Registry: root.Registry, subject: subject, root: root})
}

func lookUp[K comparable, V any](in *atomic.Pointer[map[K]V], key K) (v V, ok bool) {
	if known := in.Load(); known != nil {
		v, ok = (*known)[key]
	}
	return v, ok
}

// remember returns a rival's value if that came first, so that a key has one pointer.
func remember[K comparable, V any](adding *sync.Mutex, in *atomic.Pointer[map[K]V], key K, v V) V {
	adding.Lock()
	defer adding.Unlock()
	grown := map[K]V{key: v}
	if known := in.Load(); known != nil {
		maps.Copy(grown, *known)
	}
	in.Store(&grown)
	return grown[key]
}

// ByID returns a schema, or nil for a JSON Schema, which is not needed to read a record.
func (s *Schemas) ByID(id uint32, unwrapped bool) (*Schema, error) {
	schema, ok := lookUp(&s.byID, id)
	if !ok {
		var err error
		if schema, err = s.fetch(id); err != nil {
			return nil, err
		}
	}
	if unwrapped && schema != nil && schema.after != nil {
		return schema.after, nil
	}
	return schema, nil
}

func (s *Schemas) fetch(id uint32) (schema *Schema, err error) {
	if s.Registry == nil {
		return nil, fmt.Errorf("%w: the record is in Schema Registry framing, and no registry is given; add --registry URL", serde.ErrMisconfigured)
	}
	found, err := s.Registry.Schema(s.subject, id)
	switch {
	case err != nil:
		return nil, err
	case found.Type == sr.TypeAvro:
		schema = &Schema{ID: id, Qualifier: found.Qualifier}
		if schema.Type, err = avrowire.Parse(found.Text, found.Referenced...); err != nil {
			return nil, fmt.Errorf("schema id %d: %w; have the producer register a valid one", id, err)
		}
		schema.OfTable, schema.marksDeletes = avroconv.IsTable(schema.Type), schema.Index(deletedMark) >= 0
		if row := envelopeRow(schema.Type); row != nil {
			schema.after = &Schema{Type: row, ID: id, Qualifier: found.Qualifier, Unwrapped: true}
		}
	case found.Type != sr.TypeJSON:
		return nil, fmt.Errorf("schema id %d is %v, and this command reads Avro and JSON; a Go program can use package serde/protobuf", id, found.Type)
	}
	// A stored row, which has only the qualifier, must come back with the same pointer.
	home := s.Under(found.Qualifier)
	return remember(&s.adding, &s.byID, id, remember(&home.adding, &home.byID, id, schema)), nil
}

// Versions returns a subject's schemas, oldest first, with nil for a JSON Schema.
func (s *Schemas) Versions(subject string) (versions []*Schema, err error) {
	if s.Registry == nil {
		return nil, nil
	}
	ids, err := s.Registry.Versions(subject)
	for i := 0; i < len(ids) && err == nil; i++ {
		var schema *Schema
		schema, err = s.Under(subject).ByID(ids[i], false)
		versions = append(versions, schema)
	}
	return versions, err
}

// Latest returns a subject's newest schema, or nil if it has none or that is not Avro.
func (s *Schemas) Latest(subject string) (*Schema, error) {
	versions, err := s.Versions(subject)
	if err != nil || len(versions) == 0 {
		return nil, err
	}
	return versions[len(versions)-1], nil
}

// Framed reports whether a key or a value starts as those of a registry do.
func Framed(raw []byte) bool {
	return len(raw) >= HeaderSize && raw[0] == 0 && binary.BigEndian.Uint32(raw[1:]) != 0
}

// AppendHeader starts a key or a value that has a schema.
func AppendHeader(dst []byte, id uint32) []byte {
	return binary.BigEndian.AppendUint32(append(dst, 0), id)
}

// Read checks a key or a value that is Avro or JSON, and leaves any envelope on. The row
// shares raw's memory.
func (s *Schemas) Read(raw []byte) (row Row, err error) {
	row.Body = raw
	if Framed(raw) {
		row.Body = raw[HeaderSize:]
		if row.Schema, err = s.ByID(binary.BigEndian.Uint32(raw[1:]), false); err != nil {
			return Row{}, err
		}
	}
	switch {
	case row.Schema != nil:
		if err := row.Schema.Check(row.Body); err != nil {
			return Row{}, fmt.Errorf("it is not Avro of schema id %d, as %w; check that its producer uses this registry", row.Schema.ID, err)
		}
	case tooDeep(row.Body):
		return Row{}, errTooDeep
	case !json.Valid(row.Body):
		return Row{}, fmt.Errorf("%.40q is neither Avro in Schema Registry framing nor JSON: %w", raw, json.Unmarshal(row.Body, new(json.RawMessage)))
	}
	return row, nil
}

var errTooDeep = fmt.Errorf("it is nested more than %d levels deep", avrowire.MaxDepth)

// tooDeep holds JSON to Avro's limit, since each level of it is read again for the next.
func tooDeep(text []byte) bool {
	if len(text) <= avrowire.MaxDepth || bytes.Count(text, []byte("{"))+bytes.Count(text, []byte("[")) <= avrowire.MaxDepth {
		return false
	}
	depth, quoted := 0, false
	for i := 0; i < len(text) && depth <= avrowire.MaxDepth; i++ {
		switch c := text[i]; {
		case c == '"':
			quoted = !quoted
		case c == '\\':
			i++
		case quoted:
		case c == '{', c == '[':
			depth++
		case c == '}', c == ']':
			depth--
		}
	}
	return depth > avrowire.MaxDepth
}
