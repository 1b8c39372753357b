package avro

import (
	"fmt"
	"slices"
	"strings"

	tavro "github.com/twmb/avro"

	"github.com/weirstreams/weir/internal/avrowire"
)

// resolve returns the schema that reads the writer's bytes as the reader's values, which
// is reader.parsed itself when the two lay their bytes out alike. If only some of the
// writer's values can be read, it returns a translation instead.
func resolve(writer, reader *schema) (resolved *tavro.Schema, partial *translation, err error) {
	resolved, err = tavro.Resolve(writer.parsed, reader.parsed)
	if err != nil {
		partial = make(translator).of(writer.root, reader.root)
	}
	if partial != nil && partial.err != nil {
		return nil, nil, fmt.Errorf("%w; give the reader's new fields a default, keep the writer's types, "+
			"and use the writer's record and field names or add them as aliases (avro.Named names a derived record)", partial.err)
	}
	return resolved, partial, make(unitCheck).compare(writer.root, reader.root, "the value")
}

// A unitCheck finds times that the writer and the reader count in different
// units. Avro's resolution ignores logical types, so it would read microseconds
// as milliseconds, and milliseconds are what a time.Time gets by default.
type unitCheck map[[2]*avrowire.Type]bool

func (seen unitCheck) compare(w, r *avrowire.Type, where string) error {
	if seen[[2]*avrowire.Type{w, r}] {
		return nil
	}
	seen[[2]*avrowire.Type{w, r}] = true

	switch {
	case w.Kind == avrowire.Union:
		for _, branch := range w.Branches {
			if err := seen.compare(branch, r, where); err != nil {
				return err
			}
		}
	case r.Kind == avrowire.Union:
		if branch := branchFor(w, r); branch != nil {
			return seen.compare(w, branch, where)
		}
	case w.Item != nil && r.Item != nil:
		return seen.compare(w.Item, r.Item, where)
	case w.Kind == avrowire.Record:
		for _, rf := range r.Fields {
			i := slices.IndexFunc(w.Fields, func(wf avrowire.Field) bool { return rf.Is(wf.Name) })
			if i < 0 {
				continue
			}
			if err := seen.compare(w.Fields[i].Type, rf.Type, fmt.Sprintf("field %q", rf.Name)); err != nil {
				return err
			}
		}
	case unit(w) != "" && unit(r) != "" && unit(w) != unit(r):
		return fmt.Errorf(`%s is written as %s and would be misread as %s; use %[2]s in the reader's schema, or the struct tag avro:",%[2]s"`,
			where, w.Logical, r.Logical)
	}
	return nil
}

// branchFor returns the branch of the reader's union that takes w, or nil if
// that branch cannot hold a time.
func branchFor(w, union *avrowire.Type) *avrowire.Type {
	var promoted *avrowire.Type
	for _, b := range union.Branches {
		if b.Kind == w.Kind && (w.Kind != avrowire.Record || answersTo(b, w.Name)) {
			return b
		}
		if w.Kind == avrowire.Int && b.Kind == avrowire.Long {
			promoted = b
		}
	}
	return promoted
}

// unit returns "date", "millis", "micros" or "nanos" for a time, and otherwise "".
func unit(n *avrowire.Type) string {
	if n.Kind != avrowire.Int && n.Kind != avrowire.Long {
		return ""
	}
	return n.Logical[strings.LastIndexByte(n.Logical, '-')+1:]
}
