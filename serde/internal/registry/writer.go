package registry

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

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

	// Qualifier is the subject to ask for the ID with, outside the record's topic. It
	// is empty unless the ID alone would give another schema, or none.
	Qualifier string

	// Referenced holds the schemas that it refers to, each after those that it needs.
	// Only Avro's are fetched, as no other format needs them to be read.
	Referenced []string

	context    string
	references []sr.SchemaReference
	rules      ruleSet
}

// A writerCache finds the schemas that ids name, and remembers them.
type writerCache struct {
	*client
	found  Cache[name, *Writer]
	misses misses
}

func (c *writerCache) get(n name) (*Writer, error) {
	if w, ok := c.found.Get(n); ok {
		return w, nil
	}
	if n.id > math.MaxInt32 {
		return nil, c.unknownID(n.id)
	}
	if err := c.misses.recent(n); err != nil {
		return nil, err
	}
	return c.found.Load(n, func() (*Writer, error) {
		w, err := c.awaitWriter(n)
		switch {
		case err == nil:
			c.misses.found(n.id)
		case !Unavailable(err) && !errors.Is(err, serde.ErrMisconfigured):
			c.misses.add(n, err)
		}
		return w, err
	})
}

func (c *writerCache) awaitWriter(n name) (w *Writer, err error) {
	var at location
	attempt := func() (err error) {
		if at, err = c.locate(n); err == nil {
			w, err = c.fetchAt(n.id, at)
		}
		return err
	}
	if c.misses.worthWaiting(n) {
		err = c.retryWhileLagging(attempt)
	} else {
		err = attempt()
	}
	if errors.Is(err, errElsewhere) {
		w, err = c.fetchAt(n.id, at)
	}
	if err == nil {
		w.Qualifier, err = c.qualifier(w, at)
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

func (c *writerCache) fetchAt(id uint32, at location) (w *Writer, err error) {
	var found fetched
	for _, subject := range subjectsToAsk(at.subject) {
		err = c.ask(context.Background(), func(ctx context.Context, client *sr.Client) error {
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
		return nil, lagError{c.unknownID(id)}
	case err != nil:
		return nil, c.explain(fmt.Sprintf("fetch schema id %d", id), err)
	}
	w = &Writer{ID: id, Type: found.Type, Text: found.Schema, context: contextOf(at.subject), references: found.References, rules: found.Rules}
	if w.Type == sr.TypeAvro {
		w.Referenced, err = c.referenced(w)
	}
	return w, err
}

func (c *writerCache) unknownID(id uint32) error {
	return fmt.Errorf("the schema registry at %s has no schema id %d; "+
		"check that the topic's producer uses this registry", c.urls, id)
}

// maxReferences bounds the requests that one schema id can cause.
const maxReferences = 1000

// referenced returns the schemas that w refers to, each after those that it needs.
func (c *writerCache) referenced(w *Writer) (texts []string, err error) {
	seen := map[sr.SchemaReference]bool{}
	var follow func(qualifier string, references []sr.SchemaReference) error
	follow = func(qualifier string, references []sr.SchemaReference) error {
		for _, ref := range references {
			ref.Name = "" // Subject and version identify it.
			if !strings.HasPrefix(ref.Subject, ":.") {
				ref.Subject = qualifier + ref.Subject // It is in the context of the schema that uses it.
			}
			if seen[ref] {
				continue
			}
			seen[ref] = true
			if len(seen) > maxReferences {
				return fmt.Errorf("schema id %d refers to more than %d schemas; register it with them inlined", w.ID, maxReferences)
			}
			target, err := c.target(w.ID, ref)
			if err == nil {
				err = follow(contextOf(ref.Subject), target.References)
			}
			if err != nil {
				return err
			}
			texts = append(texts, target.Schema)
		}
		return nil
	}
	err = follow(w.context, w.references)
	return texts, err
}

func (c *writerCache) target(id uint32, ref sr.SchemaReference) (sr.Schema, error) {
	// A soft-deleted version still describes the records written with it.
	target, err := c.version(ref.Subject, ref.Version, sr.ShowDeleted)
	switch {
	case notFound(err):
		return sr.Schema{}, lagError{setupError{fmt.Errorf("schema id %d refers to version %d of subject %q, which the schema registry at %s does not have; restore it",
			id, ref.Version, ref.Subject, c.urls)}}
	case err != nil:
		return sr.Schema{}, c.explain(fmt.Sprintf("fetch subject %q for schema id %d", ref.Subject, id), err)
	}
	return target.Schema, nil
}

// misses keeps records whose ids give no schema from costing a wait, or a request, each.
type misses struct {
	byName Cache[name, miss]

	highest atomic.Uint32 // of the ids that gave a schema
	garbage atomic.Bool   // a far id has been waited for in vain
}

// A miss is an id that gave no schema for longer than a replica may lag.
type miss struct {
	err   error
	count int
	at    time.Time // of the latest request
}

// After some answers a miss is believed without a request, though not for long.
const (
	missesBeforeCaching = 8
	missLife            = time.Second
)

// far reports whether an id is beyond any that the registry is about to assign, which
// it does in sequence. Bytes that only happen to start with a zero have such ids, and a
// new one in every record.
func (m *misses) far(id uint32) bool { return id > 1<<20 && id/2 > m.highest.Load() }

// worthWaiting reports whether a replica that lacks the id may only be lagging.
func (m *misses) worthWaiting(n name) bool {
	_, missed := m.byName.Get(n)
	return !missed && (!m.far(n.id) || !m.garbage.Load())
}

// recent returns the error of a miss that is still believed, or nil.
func (m *misses) recent(n name) error {
	last, ok := m.byName.Get(n)
	if ok && last.count >= missesBeforeCaching && time.Since(last.at) < missLife {
		return last.err
	}
	return nil
}

func (m *misses) add(n name, err error) {
	before, _ := m.byName.Get(n)
	m.byName.Put(n, miss{err, before.count + 1, time.Now()})
	if m.far(n.id) {
		m.garbage.Store(true)
	}
}

func (m *misses) found(id uint32) {
	for highest := m.highest.Load(); id > highest && !m.highest.CompareAndSwap(highest, id); {
		highest = m.highest.Load()
	}
}
