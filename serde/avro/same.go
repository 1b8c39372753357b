package avro

import (
	"bytes"
	"slices"

	"github.com/weirstreams/weir/serde/internal/registry"
)

// sameAs reports whether a registered schema gives bytes the meaning that s does.
func (s *schema) sameAs(w *registry.Writer) bool {
	other, err := parseWriter(w)
	return err == nil && bytes.Equal(s.parsed.Canonical(), other.parsed.Canonical()) && sameLogicalTypes(s.root, other.root, map[[2]*node]bool{})
}

// sameLogicalTypes compares what the canonical form leaves out, in types that have the same one.
func sameLogicalTypes(a, b *node, seen map[[2]*node]bool) bool {
	if a == nil || seen[[2]*node{a, b}] {
		return true
	}
	seen[[2]*node{a, b}] = true
	same := func(a, b *node) bool { return sameLogicalTypes(a, b, seen) }
	return a.logical == b.logical && a.precision == b.precision && a.scale == b.scale && same(a.item, b.item) && slices.EqualFunc(a.branches, b.branches, same) &&
		slices.EqualFunc(a.fields, b.fields, func(a, b field) bool { return same(a.node, b.node) })
}
