package avro

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	tavro "github.com/twmb/avro"

	"github.com/weirstreams/weir/internal/avrowire"
	"github.com/weirstreams/weir/serde/internal/registry"
)

// A schema is a parsed Avro schema, with its types in a form that can be walked.
type schema struct {
	parsed *tavro.Schema
	root   *avrowire.Type
}

func newSchema(parsed *tavro.Schema) (*schema, error) {
	root, err := avrowire.TypeOf(parsed)
	return &schema{parsed: parsed, root: root}, err
}

// parseWriter parses the schema that a record names, with those that it refers to.
func parseWriter(w *registry.Writer) (*schema, error) {
	parsed, err := avrowire.ParseLax(w.Text, w.Referenced...)
	if err != nil {
		return nil, fmt.Errorf("schema id %d is not valid Avro (%s); have the producer register a valid schema", w.ID, cause(err))
	}
	return newSchema(parsed)
}

func (s *schema) has(kinds ...avrowire.Kind) bool {
	return s.root.Contains(func(t *avrowire.Type) bool { return slices.Contains(kinds, t.Kind) })
}

// sameAs reports whether a registered schema gives bytes the meaning that s does.
func (s *schema) sameAs(w *registry.Writer) bool {
	other, err := parseWriter(w)
	return err == nil && bytes.Equal(s.parsed.Canonical(), other.parsed.Canonical()) && sameLogicalTypes(s.root, other.root, map[[2]*avrowire.Type]bool{})
}

// sameLogicalTypes compares what the canonical form leaves out, in types that have the same one.
func sameLogicalTypes(a, b *avrowire.Type, seen map[[2]*avrowire.Type]bool) bool {
	if a == nil || seen[[2]*avrowire.Type{a, b}] {
		return true
	}
	seen[[2]*avrowire.Type{a, b}] = true
	same := func(a, b *avrowire.Type) bool { return sameLogicalTypes(a, b, seen) }
	return a.Logical == b.Logical && a.Precision == b.Precision && a.Scale == b.Scale && same(a.Item, b.Item) && slices.EqualFunc(a.Branches, b.Branches, same) &&
		slices.EqualFunc(a.Fields, b.Fields, func(a, b avrowire.Field) bool { return same(a.Type, b.Type) })
}

// answersTo reports whether a reader's type has a writer's name, as its own or as an alias, in any namespace.
func answersTo(r *avrowire.Type, name string) bool {
	return shortName(r.Name) == shortName(name) || slices.ContainsFunc(r.Aliases, func(alias string) bool { return shortName(alias) == shortName(name) })
}

func shortName(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }

// cause gives an Avro library's error as text, which keeps its types out of
// this package's API.
func cause(err error) string {
	return fmt.Sprintf("%.500s", strings.TrimPrefix(err.Error(), "avro: "))
}
