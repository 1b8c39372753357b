package record

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weirstreams/weir/apps/weir/internal/avroconv"
	"github.com/weirstreams/weir/serde"
)

// ErrRenamed is wrapped by the error about a field that has a name which its topic's schemas did
// not show when they were inspected. A running join must then be prepared again.
var ErrRenamed = errors.New("has been renamed again")

// A goneError is about a field that the join names. No failure policy applies to it.
type goneError struct{ error }

func (e goneError) Unwrap() []error { return []error{e.error, serde.ErrMisconfigured} }

// CheckLack is for rows of a schema that lacks a field. It returns nil if they are from before the
// field was added, and an error if the field is gone. The answer is lasting unless it may differ
// for a later row of the same schema.
func (t *Topic) CheckLack(ctx context.Context, f *Field, schema *Schema) (lasting bool, err error) {
	var current *Schema
	if schema.OfTable || schema.Unwrapped { // one writer, who may go back to an earlier schema
		if current, err = t.tail.schema(ctx); err != nil || current != nil && !f.LackedBy(current) {
			return false, err
		}
	}
	if current != nil && t.announced != nil && t.announced.revision() > current.revision() && !f.LackedBy(t.announced) {
		return false, nil
	}
	versions, err := t.Versions(ctx, schema)
	if err != nil {
		return false, err
	}
	if current == nil && !f.LackedBy(versions[0]) {
		return true, nil
	}
	current = cmp.Or(current, versions[0])
	again, err := (&Topic{Type: avroconv.Hold(Types(versions)...)}).Field(f.path)
	if err == nil && !again.LackedBy(current) && !slices.Contains(t.versions, current) {
		return false, goneError{fmt.Errorf("%s: field %s of topic %q %w", f.path.At, f.path, t.Name, ErrRenamed)}
	}
	return false, goneError{fmt.Errorf("%s: the latest rows of topic %q (schema id %d) have no field %s, which the join names; "+
		"if it was dropped, take it out of the join; if it was renamed with no alias, give the join its new name; if it is new, write a row that has it",
		f.path.At, t.Name, current.ID, f.path)}
}
