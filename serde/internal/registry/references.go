package registry

import (
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"
)

// maxReferences bounds the requests that one schema id can cause.
const maxReferences = 1000

// referenced returns the schemas that w refers to, each after those that it needs.
func (r *Registry) referenced(w *Writer) (texts []string, err error) {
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
			target, err := r.target(w.ID, ref)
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

func (r *Registry) target(id uint32, ref sr.SchemaReference) (sr.Schema, error) {
	// A soft-deleted version still describes the records written with it.
	target, err := r.version(ref.Subject, ref.Version, sr.ShowDeleted)
	switch {
	case notFound(err):
		return sr.Schema{}, lateError{setupError{fmt.Errorf("schema id %d refers to version %d of subject %q, which the schema registry at %s does not have; restore it",
			id, ref.Version, ref.Subject, r.urls)}}
	case err != nil:
		return sr.Schema{}, r.explain(fmt.Sprintf("fetch subject %q for schema id %d", ref.Subject, id), err)
	}
	return target.Schema, nil
}
