package workload

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"
)

// errMalformed blames the record, where any other error of a decoder blames the registry.
var errMalformed = errors.New("not Avro in Schema Registry framing")

// decoder reads output by the schema that its writer registered.
type decoder struct {
	registry *sr.Client
	schemas  map[int]*avro.Schema // nil for an id that names no Avro schema
}

func decode[V string | Family | Total](ctx context.Context, d *decoder, framed []byte) (V, error) {
	var value V
	id, body, err := new(sr.ConfluentHeader).DecodeID(framed)
	if err != nil {
		return value, fmt.Errorf("%w: %w", errMalformed, err)
	}
	schema, err := d.schema(ctx, id)
	if err != nil {
		return value, err
	}
	if schema == nil {
		return value, fmt.Errorf("%w: the registry has no Avro schema with id %d", errMalformed, id)
	}
	rest, err := schema.Decode(body, &value)
	if err != nil {
		return value, fmt.Errorf("%w: %w", errMalformed, err)
	}
	if len(rest) > 0 {
		return value, fmt.Errorf("%w: %d bytes follow the value", errMalformed, len(rest))
	}
	return value, nil
}

func (d *decoder) schema(ctx context.Context, id int) (*avro.Schema, error) {
	if schema, ok := d.schemas[id]; ok {
		return schema, nil
	}
	found, err := d.registry.SchemaByID(ctx, id)
	if refusal, ok := errors.AsType[*sr.ResponseError](err); err != nil && (!ok || refusal.StatusCode != http.StatusNotFound) {
		return nil, fmt.Errorf("fetching schema %d from the registry: %w", id, err)
	}
	d.schemas[id] = nil
	if schema, err := avro.Parse(found.Schema); err == nil {
		d.schemas[id] = schema
	}
	return d.schemas[id], nil
}
