package jobs

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"
)

// A framing writes one topic's values.
type framing[V click | user | visit] struct {
	id     int
	schema *avro.Schema
}

func register[V click | user | visit](ctx context.Context, registry *sr.Client, topic, text string) (framing[V], error) {
	id, err := registry.RegisterSchema(ctx, topic+"-value", sr.Schema{Schema: text}, -1, -1)
	if err != nil {
		return framing[V]{}, fmt.Errorf("registering the schema of %q: %w; check that the Schema Registry runs", topic, err)
	}
	schema, err := avro.Parse(text)
	return framing[V]{id, schema}, err
}

func (f framing[V]) encode(value V) ([]byte, error) {
	header, err := new(sr.ConfluentHeader).AppendEncode(make([]byte, 0, 64), f.id, nil)
	if err != nil {
		return nil, err
	}
	return f.schema.AppendEncode(header, &value)
}

// writerSchemas reads values by the schema that their header names.
type writerSchemas struct {
	registry *sr.Client
	byID     map[int]*avro.Schema
}

// lookUp gives no schema for an id that the registry does not know.
func (w *writerSchemas) lookUp(ctx context.Context, id int) (*avro.Schema, error) {
	if schema, ok := w.byID[id]; ok {
		return schema, nil
	}
	text, err := w.registry.SchemaByID(ctx, id)
	if refusal, ok := errors.AsType[*sr.ResponseError](err); ok && refusal.StatusCode == http.StatusNotFound {
		w.byID[id] = nil
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("looking up schema %d: %w", id, err)
	}
	w.byID[id], err = avro.Parse(text.Schema)
	return w.byID[id], err
}
