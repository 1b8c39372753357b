package verify

import (
	"slices"
	"strings"

	"github.com/weirstreams/weir/apps/weir/internal/record"
	"github.com/weirstreams/weir/apps/weir/internal/scalar"
	"github.com/weirstreams/weir/apps/weir/internal/spec"
)

// An identity has a source for each part of a child's key, or of its id.
type identity []source

// A source is a field of the child, or else a part of its parent's key.
type source struct {
	path  []string
	field *record.Field
	part  int
}

// A guess has, for each part of the children's keys, the sources that have equalled it in
// every child so far. A sample would not do: one child that differs would be called lost.
type guess struct {
	started bool
	sources [][]source
}

func (g *guess) learn(n *nest, key, owner scalar.Key, row record.Row) {
	if len(n.spec.ID) > 0 || g.started && g.sources == nil {
		return
	}
	parts, ownerParts := key.Parts(), owner.Parts()
	if !g.started {
		g.started = true
		first := decode(row)
		n.renameRow(&first)
		all := fieldSources(n, &first, nil)
		for i := range ownerParts {
			all = append(all, source{part: i})
		}
		for range parts {
			g.sources = append(g.sources, slices.Clone(all))
		}
	}
	if len(parts) != len(g.sources) {
		g.sources = nil
	}
	for i := range g.sources {
		part := scalar.KeyOf(parts[i])
		g.sources[i] = slices.DeleteFunc(g.sources[i], func(s source) bool {
			if s.field == nil {
				return s.part >= len(ownerParts) || ownerParts[s.part] != parts[i]
			}
			v := s.field.In(row)
			return v.Kind == scalar.Nested || scalar.KeyOf(v) != part
		})
	}
}

// fieldSources lists the single values of a row that the output has too.
func fieldSources(n *nest, v *value, path []string) (sources []source) {
	switch {
	case len(path) == 1 && (!n.keeps(path[0]) || !n.shown.names.has(path[0])):
	case v.form == object:
		for i := range v.parts {
			sources = append(sources, fieldSources(n, &v.parts[i], append(slices.Clip(path), v.parts[i].name))...)
		}
	case v.form == single && len(path) > 0:
		if field, err := n.input.Field(spec.Path{Names: path}); err == nil {
			sources = []source{{path: path, field: field}}
		}
	}
	return sources
}

// chooseIdentity chooses how the nest's items are told apart.
func chooseIdentity(n *nest, g guess) {
	switch {
	case len(n.spec.ID) > 0:
		n.report.Identity = ByID
		for _, path := range n.spec.ID {
			n.identity = append(n.identity, source{path: append([]string{n.input.current(path.Names[0])}, path.Names[1:]...)})
		}
	case len(g.sources) > 0 && !slices.ContainsFunc(g.sources, func(s []source) bool { return len(s) == 0 }):
		n.report.Identity = ByKeyField
		for _, sources := range g.sources {
			n.identity = append(n.identity, slices.MaxFunc(sources, func(a, b source) int { return likelihood(n, a) - likelihood(n, b) }))
		}
	default:
		n.report.Identity = ByValue
	}
	for _, s := range n.identity {
		name := strings.Join(s.path, ".")
		if s.path == nil {
			name = "the parent's key"
		}
		n.report.IdentityFields = append(n.report.IdentityFields, name)
	}
}

// likelihood ranks sources, since in a small table a quantity may equal the key by chance.
func likelihood(n *nest, s source) int {
	switch name := strings.Join(s.path, "."); {
	case s.path == nil:
		return 0
	case n.input.Keys != nil && slices.Contains(n.input.Keys.Names, name):
		return 3
	case strings.HasSuffix(strings.ToLower(name), "id"):
		return 2
	}
	return 1
}

// of returns an item's key or id. The parent's key is unknown under a stray with none.
func (id identity) of(item *value, parent scalar.Key) scalar.Key {
	parts := make([]scalar.Value, 0, 4)
	for _, s := range id {
		if s.path != nil {
			parts = item.at(s.path).appendLeaves(parts)
		} else if own := parent.Parts(); s.part < len(own) {
			parts = append(parts, own[s.part])
		}
	}
	return scalar.KeyOf(parts...)
}
