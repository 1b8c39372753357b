package kafkaio

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"
)

// ErrMalformed blames the record, where any other error of Decode blames the registry.
var ErrMalformed = errors.New("not Avro in Schema Registry framing")

// A Registry registers the schemas of the input, and finds those that the output was written with.
type Registry struct {
	client  *sr.Client
	url     string
	schemas map[int]*avro.Schema // nil for an id that names no Avro schema
}

// NewRegistry does no I/O.
func NewRegistry(url string) (*Registry, error) {
	client, err := sr.NewClient(sr.URLs(url))
	if err != nil {
		return nil, fmt.Errorf("registry %q: %w", url, err)
	}
	return &Registry{client: client, url: url, schemas: map[int]*avro.Schema{}}, nil
}

// A Schema is a registered one.
type Schema struct {
	ID     int
	parsed *avro.Schema
}

// Register adds a schema to a subject.
func (r *Registry) Register(ctx context.Context, subject, text string) (Schema, error) {
	id, err := r.client.RegisterSchema(ctx, subject, sr.Schema{Schema: text}, -1, -1)
	if err != nil {
		return Schema{}, fmt.Errorf("registering subject %q: %w; check that a Schema Registry runs at %s", subject, err, r.url)
	}
	parsed, err := avro.Parse(text)
	return Schema{id, parsed}, err
}

// Encode returns a value in the registry's framing.
func Encode[V any](as Schema, value *V, sizeHint int) ([]byte, error) {
	header, err := new(sr.ConfluentHeader).AppendEncode(make([]byte, 0, sizeHint), as.ID, nil)
	if err != nil {
		return nil, err
	}
	return as.parsed.AppendEncode(header, value)
}

// Decode reads a value by the schema that its header names.
func Decode[V any](ctx context.Context, r *Registry, framed []byte) (V, error) {
	var value V
	id, body, err := new(sr.ConfluentHeader).DecodeID(framed)
	if err != nil {
		return value, fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	schema, err := r.schema(ctx, id)
	if err != nil {
		return value, err
	}
	if schema == nil {
		return value, fmt.Errorf("%w: the registry has no Avro schema with id %d", ErrMalformed, id)
	}
	rest, err := schema.Decode(body, &value)
	if err != nil {
		return value, fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	if len(rest) > 0 {
		return value, fmt.Errorf("%w: %d bytes follow the value", ErrMalformed, len(rest))
	}
	return value, nil
}

func (r *Registry) schema(ctx context.Context, id int) (*avro.Schema, error) {
	if schema, ok := r.schemas[id]; ok {
		return schema, nil
	}
	found, err := r.client.SchemaByID(ctx, id)
	if refusal, ok := errors.AsType[*sr.ResponseError](err); err != nil && (!ok || refusal.StatusCode != http.StatusNotFound) {
		return nil, fmt.Errorf("fetching schema %d from the registry: %w", id, err)
	}
	r.schemas[id] = nil
	if schema, err := avro.Parse(found.Schema); err == nil {
		r.schemas[id] = schema
	}
	return r.schemas[id], nil
}
