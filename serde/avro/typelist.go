package avro

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	tavro "github.com/twmb/avro"

	"github.com/weirstreams/weir/internal/avrowire"
)

// listsTypes reports whether a schema is an array of named types with a record among them,
// which is how one .avsc file defines several. To Avro itself that is a union.
func (s *schema) listsTypes() bool {
	return slices.ContainsFunc(s.root.Branches, func(n *avrowire.Type) bool { return n.Kind == avrowire.Record }) &&
		!slices.ContainsFunc(s.root.Branches, func(n *avrowire.Type) bool { return n.Name == "" })
}

// pick returns one record of such a list, with the types that it uses inlined. It is the
// one that is named, or else the one with the Go type's name, or else the one that no
// other uses.
func (s *schema) pick(named, goName string) (*tavro.Schema, error) {
	var all, wanted, unused []string
	for _, n := range s.root.Branches {
		if n.Kind != avrowire.Record {
			continue
		}
		all = append(all, n.Name)
		if n.Name == named || shortName(n.Name) == cmp.Or(named, goName) {
			wanted = append(wanted, n.Name)
		}
		if !slices.ContainsFunc(s.root.Branches, func(other *avrowire.Type) bool {
			return other != n && other.Contains(func(t *avrowire.Type) bool { return t == n })
		}) {
			unused = append(unused, n.Name)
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
	at := slices.IndexFunc(s.root.Branches, func(n *avrowire.Type) bool { return n.Name == wanted[0] })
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
	records := slices.DeleteFunc(slices.Clone(s.root.Branches), func(n *avrowire.Type) bool { return n.Kind != avrowire.Record })
	var names []string
	for _, n := range records {
		names = append(names, n.Name)
	}
	for i, later := range records {
		for _, earlier := range records[:i] {
			fits := !slices.ContainsFunc(earlier.Fields, func(f avrowire.Field) bool { return !f.HasDefault && !hasField(later, f.Name) })
			if t.Kind() == reflect.Struct {
				fits = earlier == records[0]
			}
			lost := slices.IndexFunc(later.Fields, func(f avrowire.Field) bool { return !hasField(earlier, f.Name) })
			if fits && lost >= 0 {
				return fmt.Errorf("%v would be written as the schema's record %s, which has no field %q; "+
					"give the schema of one record, or choose with avro.Named among %s", t, earlier.Name, later.Fields[lost].Name, strings.Join(names, ", "))
			}
		}
	}
	return nil
}

func hasField(record *avrowire.Type, name string) bool {
	return slices.Contains(record.FieldNames(), name)
}
