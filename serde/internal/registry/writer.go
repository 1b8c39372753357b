package registry

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weirstreams/weir/serde"
)

// A name identifies a schema. With no subject, the id is of the client's own context.
type name struct {
	subject string
	id      uint32
}

// A Writer is the schema that a record names.
type Writer struct {
	ID   uint32
	Type sr.SchemaType
	Text string

	// Qualifier is the subject to ask for the ID with, away from the record's topic. It
	// is empty unless the ID alone would give another schema, or none.
	Qualifier string

	// Referenced holds the schemas that it refers to, each after those that it needs.
	// Only Avro's are fetched, as no other format needs them to be read.
	Referenced []string

	context    string
	references []sr.SchemaReference
	rules      ruleSet
}

// Writer returns the schema that an id names in the records of a subject, which may be empty.
func (r *Registry) Writer(subject string, id uint32) (*Writer, error) {
	w, err := r.writer(name{subject, id})
	if err == nil {
		err = r.checkRules(w, reading)
	}
	if err != nil {
		return nil, err
	}
	return w, nil
}

func (r *Registry) writer(n name) (*Writer, error) {
	if w, ok := r.writers.Get(n); ok {
		return w, nil
	}
	if n.id > math.MaxInt32 {
		return nil, r.unknownID(n.id)
	}
	if err := r.misses.recent(n); err != nil {
		return nil, err
	}
	return r.writers.Load(n, func() (*Writer, error) {
		w, err := r.awaitWriter(n)
		switch {
		case err == nil:
			r.misses.found(n.id)
		case !Unavailable(err) && !errors.Is(err, serde.ErrMisconfigured):
			r.misses.add(n, err)
		}
		return w, err
	})
}

func (r *Registry) awaitWriter(n name) (w *Writer, err error) {
	var at place
	attempt := func() (err error) {
		if at, err = r.locate(n); err == nil {
			w, err = r.fetchAt(n.id, at)
		}
		return err
	}
	if r.misses.worthWaiting(n) {
		err = r.outwait(attempt)
	} else {
		err = attempt()
	}
	if errors.Is(err, errElsewhere) {
		w, err = r.fetchAt(n.id, at)
	}
	if err == nil {
		w.Qualifier, err = r.qualifier(w, at)
	}
	return w, err
}

// A fetched schema has the rules that sr.Schema lacks.
type fetched struct {
	Schema     string               `json:"schema"`
	Type       sr.SchemaType        `json:"schemaType"`
	References []sr.SchemaReference `json:"references"`
	Rules      ruleSet              `json:"ruleSet"`
}

func (r *Registry) fetchAt(id uint32, at place) (w *Writer, err error) {
	var found fetched
	for _, subject := range askings(at.subject) {
		err = r.ask(context.Background(), func(ctx context.Context, client *sr.Client) error {
			found = fetched{}
			err := client.Do(sr.WithParams(ctx, sr.Subject(subject)), http.MethodGet, fmt.Sprint("/schemas/ids/", id), nil, &found)
			return orEmpty(err, found.Schema == "")
		})
		if !notFound(err) {
			break
		}
	}
	switch {
	case notFound(err):
		return nil, lateError{r.unknownID(id)}
	case err != nil:
		return nil, r.explain(fmt.Sprintf("fetch schema id %d", id), err)
	}
	w = &Writer{ID: id, Type: found.Type, Text: found.Schema, context: contextOf(at.subject), references: found.References, rules: found.Rules}
	if w.Type == sr.TypeAvro {
		w.Referenced, err = r.referenced(w)
	}
	return w, err
}

func (r *Registry) unknownID(id uint32) error {
	return fmt.Errorf("the schema registry at %s has no schema id %d; "+
		"check that the topic's producer uses this registry", r.urls, id)
}
