package registry

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weirstreams/weir/serde"
)

// maxReferences bounds the requests that one schema id can cause.
const maxReferences = 1000

// A Writer is the schema that a record names.
type Writer struct {
	ID   uint32
	Type sr.SchemaType
	Text string

	// Referenced holds the schemas that it refers to, each after those that it needs.
	// Only Avro's are fetched, as no other format needs them to be read.
	Referenced []string
}

// Writer returns the schema with an id.
func (r *Registry) Writer(id uint32) (*Writer, error) {
	if id > math.MaxInt32 {
		return nil, r.unknownID(id)
	}
	if m, ok := r.misses.Get(id); ok && m.count >= missesBelieved && time.Since(m.at) < missLife {
		return nil, m.err
	}
	s, err := r.fetchWriter(id)
	if err != nil && !errors.Is(err, serde.ErrUnavailable) && !errors.Is(err, serde.ErrMisconfigured) {
		before, _ := r.misses.Get(id)
		r.misses.Put(id, miss{err: err, count: before.count + 1, at: time.Now()})
	}
	return s, err
}

// A miss is an id that gave no schema. A replica of the registry may only be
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

func (r *Registry) fetchWriter(id uint32) (*Writer, error) {
	return r.writers.Load(id, func() (*Writer, error) {
		ctx, cancel := context.WithTimeout(context.Background(), r.timeout)
		defer cancel()

		root, err := r.client.SchemaByID(ctx, int(id))
		switch {
		case notFound(err):
			return nil, r.unknownID(id)
		case err != nil:
			return nil, r.explain(fmt.Sprintf("fetch schema id %d", id), err)
		}
		w := &Writer{ID: id, Type: root.Type, Text: root.Schema}
		if w.Type == sr.TypeAvro {
			err = r.follow(w, root.References, map[sr.SchemaReference]bool{})
		}
		return w, err
	})
}

func (r *Registry) unknownID(id uint32) error {
	return fmt.Errorf("the schema registry at %s has no schema id %d; "+
		"check that the topic's producer uses this registry", r.urls, id)
}

func (r *Registry) follow(w *Writer, references []sr.SchemaReference, seen map[sr.SchemaReference]bool) error {
	for _, ref := range references {
		ref.Name = "" // Subject and version identify it.
		if seen[ref] {
			continue
		}
		if seen[ref] = true; len(seen) > maxReferences {
			return fmt.Errorf("schema id %d refers to more than %d schemas; register it with them inlined", w.ID, maxReferences)
		}
		target, err := r.fetch(w.ID, ref)
		if err != nil {
			return err
		}
		if err := r.follow(w, target.References, seen); err != nil {
			return err
		}
		w.Referenced = append(w.Referenced, target.Schema)
	}
	return nil
}

func (r *Registry) fetch(id uint32, ref sr.SchemaReference) (sr.Schema, error) {
	ctx, cancel := context.WithTimeout(context.Background(), r.timeout)
	defer cancel()

	// A soft-deleted version still describes the records written with it.
	target, err := r.client.SchemaByVersion(sr.WithParams(ctx, sr.ShowDeleted), ref.Subject, ref.Version)
	switch {
	case notFound(err):
		return sr.Schema{}, setupError{fmt.Errorf("schema id %d refers to version %d of subject %q, which the schema registry at %s does not have; restore it",
			id, ref.Version, ref.Subject, r.urls)}
	case err != nil:
		return sr.Schema{}, r.explain(fmt.Sprintf("fetch subject %q for schema id %d", ref.Subject, id), err)
	}
	return target.Schema, nil
}
