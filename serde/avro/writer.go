package avro

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	tavro "github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weirstreams/weir/serde"
)

// maxReferences bounds the requests that one schema id can cause.
const maxReferences = 1000

// writer returns the schema that a record names.
func (r *Registry) writer(id uint32) (*schema, error) {
	if id > math.MaxInt32 {
		return nil, r.unknownID(id)
	}
	if m, ok := r.misses.get(id); ok && m.count >= missesBelieved && time.Since(m.at) < missLife {
		return nil, m.err
	}
	s, err := r.fetchWriter(id)
	if err != nil && !errors.Is(err, serde.ErrUnavailable) && !errors.Is(err, serde.ErrMisconfigured) {
		before, _ := r.misses.get(id)
		r.misses.put(id, miss{err: err, count: before.count + 1, at: time.Now()})
	}
	return s, err
}

// A miss is an id that gave no Avro schema. A replica of the registry may only be
// late, so it is believed only after several answers and not for long: enough
// that a run of such records does not cost a request each.
type miss struct {
	err   error
	count int
	at    time.Time
}

const (
	missesBelieved = 8
	missLife       = time.Second
)

func (r *Registry) fetchWriter(id uint32) (*schema, error) {
	return r.writers.load(id, func() (*schema, error) {
		ctx, cancel := context.WithTimeout(context.Background(), r.timeout)
		defer cancel()

		root, err := r.client.SchemaByID(ctx, int(id))
		switch {
		case notFound(err):
			return nil, r.unknownID(id)
		case err != nil:
			return nil, r.explain(fmt.Sprintf("fetch schema id %d", id), err)
		case root.Type != sr.TypeAvro:
			return nil, fmt.Errorf("schema id %d is %v, not Avro; use the serde that matches the topic's producer", id, root.Type)
		}
		p := writerParser{registry: r, id: id, seen: make(map[sr.SchemaReference]bool)}
		parsed, err := p.parse(root)
		if err != nil {
			return nil, err
		}
		return newSchema(parsed)
	})
}

func (r *Registry) unknownID(id uint32) error {
	return fmt.Errorf("the schema registry at %s has no schema id %d; "+
		"check that the topic holds Avro and that its producer uses this registry", r.urls, id)
}

// A writerParser parses one schema and those that it refers to. It is not
// shared between ids, because two versions define the same names.
type writerParser struct {
	registry *Registry
	id       uint32
	names    tavro.SchemaCache
	seen     map[sr.SchemaReference]bool
}

func (p *writerParser) parse(s sr.Schema) (*tavro.Schema, error) {
	for _, ref := range s.References {
		ref.Name = "" // Subject and version identify it.
		if p.seen[ref] {
			continue
		}
		if p.seen[ref] = true; len(p.seen) > maxReferences {
			return nil, fmt.Errorf("schema id %d refers to more than %d schemas; register it with them inlined", p.id, maxReferences)
		}
		target, err := p.fetch(ref)
		if err != nil {
			return nil, err
		}
		if _, err := p.parse(target); err != nil {
			return nil, err
		}
	}
	// Registries hold names and defaults that the specification forbids, and
	// neither changes how the writer's bytes are read.
	parsed, err := p.names.Parse(withoutDefaults(s.Schema), tavro.WithLaxNames(nil))
	if err != nil {
		return nil, fmt.Errorf("schema id %d is not valid Avro (%s); have the producer register a valid schema", p.id, cause(err))
	}
	return parsed, nil
}

func (p *writerParser) fetch(ref sr.SchemaReference) (sr.Schema, error) {
	r := p.registry
	ctx, cancel := context.WithTimeout(context.Background(), r.timeout)
	defer cancel()

	// A soft-deleted version still describes the records written with it.
	target, err := r.client.SchemaByVersion(sr.WithParams(ctx, sr.ShowDeleted), ref.Subject, ref.Version)
	switch {
	case notFound(err):
		return sr.Schema{}, setupError{fmt.Errorf("schema id %d refers to version %d of subject %q, which the schema registry at %s does not have; restore it",
			p.id, ref.Version, ref.Subject, r.urls)}
	case err != nil:
		return sr.Schema{}, r.explain(fmt.Sprintf("fetch subject %q for schema id %d", ref.Subject, p.id), err)
	}
	return target.Schema, nil
}

// withoutDefaults removes every default from a schema. Text that is not JSON
// comes back unchanged, for the Avro parser to describe.
func withoutDefaults(text string) string {
	var tree any
	dec := json.NewDecoder(strings.NewReader(text))
	dec.UseNumber()
	if dec.Decode(&tree) != nil {
		return text
	}
	deleteDefaults(tree)
	stripped, err := json.Marshal(tree)
	if err != nil {
		return text
	}
	return string(stripped)
}

func deleteDefaults(tree any) {
	switch tree := tree.(type) {
	case map[string]any:
		delete(tree, "default")
		for _, child := range tree {
			deleteDefaults(child)
		}
	case []any:
		for _, child := range tree {
			deleteDefaults(child)
		}
	}
}
