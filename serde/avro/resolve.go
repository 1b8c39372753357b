package avro

import (
	"fmt"
	"slices"
	"strings"

	tavro "github.com/twmb/avro"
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
type unitCheck map[[2]*node]bool

func (seen unitCheck) compare(w, r *node, where string) error {
	if seen[[2]*node{w, r}] {
		return nil
	}
	seen[[2]*node{w, r}] = true

	switch {
	case w.kind == kindUnion:
		for _, branch := range w.branches {
			if err := seen.compare(branch, r, where); err != nil {
				return err
			}
		}
	case r.kind == kindUnion:
		if branch := branchFor(w, r); branch != nil {
			return seen.compare(w, branch, where)
		}
	case w.item != nil && r.item != nil:
		return seen.compare(w.item, r.item, where)
	case w.kind == kindRecord:
		for _, rf := range r.fields {
			i := slices.IndexFunc(w.fields, func(wf field) bool { return slices.Contains(rf.names, wf.names[0]) })
			if i < 0 {
				continue
			}
			if err := seen.compare(w.fields[i].node, rf.node, fmt.Sprintf("field %q", rf.names[0])); err != nil {
				return err
			}
		}
	case unit(w) != "" && unit(r) != "" && unit(w) != unit(r):
		return fmt.Errorf(`%s is written as %s and would be misread as %s; use %[2]s in the reader's schema, or the struct tag avro:",%[2]s"`,
			where, w.logical, r.logical)
	}
	return nil
}

// branchFor returns the branch of the reader's union that takes w, or nil if
// that branch cannot hold a time.
func branchFor(w, union *node) *node {
	var promoted *node
	for _, b := range union.branches {
		if b.kind == w.kind && (w.kind != kindRecord || slices.Contains(b.names, w.names[0])) {
			return b
		}
		if w.kind == kindInt && b.kind == kindLong {
			promoted = b
		}
	}
	return promoted
}

// unit returns "date", "millis", "micros" or "nanos" for a time, and otherwise "".
func unit(n *node) string {
	if n.kind != kindInt && n.kind != kindLong {
		return ""
	}
	return n.logical[strings.LastIndexByte(n.logical, '-')+1:]
}
