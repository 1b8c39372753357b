package avro

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	tavro "github.com/twmb/avro"
)

// listsTypes reports whether a schema is an array of named types with a record among them,
// which is how one .avsc file defines several. To Avro itself that is a union.
func (s *schema) listsTypes() bool {
	return slices.ContainsFunc(s.root.branches, func(n *node) bool { return n.kind == kindRecord }) &&
		!slices.ContainsFunc(s.root.branches, func(n *node) bool { return n.names == nil })
}

// pick returns one record of such a list, with the types that it uses inlined. It is the
// one that is named, or else the one with the Go type's name, or else the one that no
// other uses.
func (s *schema) pick(named, goName string) (*tavro.Schema, error) {
	var all, wanted, unused []string
	for _, n := range s.root.branches {
		if n.kind != kindRecord {
			continue
		}
		all = append(all, n.fullName)
		if n.fullName == named || n.names[0] == cmp.Or(named, goName) {
			wanted = append(wanted, n.fullName)
		}
		if !slices.ContainsFunc(s.root.branches, func(other *node) bool { return other != n && other.uses(n.fullName, map[*node]bool{}) }) {
			unused = append(unused, n.fullName)
		}
	}
	if wanted == nil && named == "" {
		wanted = unused
	}
	switch {
	case wanted == nil && named != "":
		return nil, fmt.Errorf("the schema lists no record %q; give avro.Named one of %s", named, strings.Join(all, ", "))
	case len(wanted) != 1:
		return nil, fmt.Errorf("the schema lists several records; choose with avro.Named among %s", strings.Join(all, ", "))
	}
	at := slices.IndexFunc(s.root.branches, func(n *node) bool { return n.fullName == wanted[0] })
	picked, err := s.parsed.Root().Branches[at].Schema()
	if err != nil {
		return nil, fmt.Errorf("record %s cannot be taken out of the schema's list: %s; give it a file of its own", wanted[0], cause(err))
	}
	return picked, nil
}

// checkRecordOrder refuses to write values that an earlier record of a union would take,
// without the fields that only a later one has. A struct fits each of the records. A map
// of one record's fields fits any other that requires no more.
func (s *schema) checkRecordOrder(t reflect.Type) error {
	records := slices.DeleteFunc(slices.Clone(s.root.branches), func(n *node) bool { return n.kind != kindRecord })
	var names []string
	for _, n := range records {
		names = append(names, n.fullName)
	}
	for i, later := range records {
		for _, earlier := range records[:i] {
			fits := !slices.ContainsFunc(earlier.fields, func(f field) bool { return !f.declared.HasDefault && !later.hasField(f) })
			if t.Kind() == reflect.Struct {
				fits = earlier == records[0]
			}
			lost := slices.IndexFunc(later.fields, func(f field) bool { return !earlier.hasField(f) })
			if fits && lost >= 0 {
				return fmt.Errorf("%v would be written as the schema's record %s, which has no field %q; "+
					"give the schema of one record, or choose with avro.Named among %s", t, earlier.fullName, later.fields[lost].names[0], strings.Join(names, ", "))
			}
		}
	}
	return nil
}

func (n *node) hasField(f field) bool {
	return slices.ContainsFunc(n.fields, func(own field) bool { return own.names[0] == f.names[0] })
}

func (n *node) uses(fullName string, seen map[*node]bool) bool {
	if n == nil || seen[n] {
		return false
	}
	seen[n] = true
	uses := func(inner *node) bool { return inner.uses(fullName, seen) }
	return n.fullName == fullName || uses(n.item) || slices.ContainsFunc(n.branches, uses) ||
		slices.ContainsFunc(n.fields, func(f field) bool { return uses(f.node) })
}
