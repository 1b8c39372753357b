package record

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/weirstreams/weir/apps/weir/internal/avroconv"
	"github.com/weirstreams/weir/apps/weir/internal/spec"
	"github.com/weirstreams/weir/internal/avrowire"
)

// Versions asks the registry for the schemas of the topic's rows, and adds those that are met. The
// one in use comes first, and then the others from the newest to the oldest.
func (t *Topic) Versions(ctx context.Context, met ...*Schema) ([]*Schema, error) {
	versions, err := t.Schemas.Versions(t.Name + "-value")
	if err != nil {
		return nil, err
	}
	versions = slices.DeleteFunc(versions, func(s *Schema) bool { return s == nil })
	for i, s := range versions {
		if s.after != nil && t.unwraps() {
			versions[i] = s.after
		}
	}
	// Those under another subject have no version here. Ids rise with time, too.
	others := slices.Clone(met)
	for _, row := range t.Sample {
		others = append(others, row.Schema)
	}
	others = slices.DeleteFunc(others, func(s *Schema) bool { return s == nil || slices.Contains(versions, s) })
	slices.SortFunc(others, func(a, b *Schema) int { return cmp.Compare(a.ID, b.ID) })
	versions = append(slices.Compact(others), versions...)
	slices.Reverse(versions)
	if len(versions) < 2 || !versions[0].OfTable {
		return versions, nil
	}

	last, err := t.tail.schema(ctx)
	if err != nil || last == nil || !last.OfTable {
		return versions, err
	}
	return slices.Insert(slices.DeleteFunc(versions, func(s *Schema) bool { return s == last }), 0, last), nil
}

// Replaced reports whether a table has gone on, or back, from a schema to another. The answer
// is at least as new as each row that the app has fetched.
func (t *Topic) Replaced(ctx context.Context, schema *Schema) (bool, error) {
	last, err := t.tail.schema(ctx)
	return last != nil && last.OfTable && last != schema, err
}

func (t *Topic) learnTypes(ctx context.Context) (err error) {
	t.versions, err = t.Versions(ctx)
	if len(t.versions) > 0 {
		t.Current = t.versions[0]
		held := t.versions
		// A column that is null in every row costs no record when it is added or renamed, and yet may be named.
		if latest := slices.MaxFunc(held, func(a, b *Schema) int { return cmp.Compare(a.revision(), b.revision()) }); latest.revision() > t.Current.revision() {
			t.announced, held = latest, append([]*Schema{latest}, held...)
		}
		t.Type = avroconv.Hold(Types(held)...)
	}
	return err
}

// revision is how often a table's columns had changed when the source made a schema, or 0.
func (s *Schema) revision() int {
	n, _ := strconv.Atoi(fmt.Sprint(s.Props["sqlRevision"]))
	return n
}

// Types returns those of some schemas.
func Types(schemas []*Schema) (types []*avrowire.Type) {
	for _, s := range schemas {
		types = append(types, s.Type)
	}
	return types
}

// Holder returns the name of the field that takes the rows of a nest. That is as, unless the topic
// has renamed a field of that name which can take them.
func (t *Topic) Holder(n *spec.Nest) string {
	if t.Type == nil || t.Type.Index(n.As.Text) < 0 {
		return n.As.Text
	}
	f := t.Type.Fields[t.Type.Index(n.As.Text)]
	if n.ReplacesForeignKey() || f.Type.Option(avrowire.Array) != nil && !n.Lookup || f.Type.Option(avrowire.Record) != nil && n.Lookup {
		return f.Name
	}
	return n.As.Text
}
