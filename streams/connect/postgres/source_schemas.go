package postgres

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weirstreams/weir/serde/schemaregistry"
	"github.com/weirstreams/weir/streams/connect/internal/link"
	"github.com/weirstreams/weir/streams/connect/postgres/internal/pgavro"
)

// schemas makes encoders, and knows the layouts of the records that they wrote. It is safe for concurrent use.
type schemas struct {
	db          *database
	registry    *schemaregistry.Client
	deadLetters link.Output
	layouts     sync.Map // by schema id
}

// newEncoder registers the schemas, which asks the registry only for a new one. key has the
// names of the key's fields, each of which is the name or an alias of one of the shape's columns.
func (s *schemas) newEncoder(ctx context.Context, table string, out link.Output, from *shape, key []string) (_ *encoder, err error) {
	e := &encoder{table: table, out: out, keyAt: make([]int, len(key)), deadLetters: s.deadLetters, place: kgo.StickyKeyPartitioner(nil).ForTopic(out.Name)}
	for i, c := range from.Columns {
		if c.Excluded {
			continue
		}
		column := pgavro.Column{Name: c.Name, AsText: c.AsText, Aliases: from.aliases(i)}
		if part := slices.IndexFunc(key, func(name string) bool { return from.index(name) == i }); part >= 0 {
			column.Key, e.keyAt[part] = true, len(e.columns)
		}
		if column.Type, err = s.db.findType(ctx, c.Type, c.Modifier); err != nil {
			return nil, err
		}
		e.columns, e.shapeAt = append(e.columns, column), append(e.shapeAt, i)
	}
	inKey := slices.Clone(e.columns)
	for part, at := range e.keyAt {
		inKey[at].Name = key[part]
	}
	if e.value, err = pgavro.Value(out.Name, from.Revision, e.columns); err == nil {
		e.key, err = pgavro.Key(out.Name, inKey, e.keyAt)
	}
	if err != nil {
		return nil, adviseAsText(table, err)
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
