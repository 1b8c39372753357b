package nest

import (
	"slices"

	"github.com/weirstreams/weir/apps/weir/internal/scalar"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/ktable"
)

// Topology compiles the join.
func (p *Plan) Topology() (*topology.Topology, error) {
	w := wiring{Plan: p, builder: topology.New(), sources: map[string]rows{}}
	families := w.table(p.tables[0], nil, nil)
	ktable.To(families, topology.NewTopic[scalar.Key, node](p.join.To.Text, outputKeys{p.output}, outputValues{p.output}), p.edits.ofOutput(p.output.avro))
	built, err := w.builder.Build()
	if err != nil {
		return nil, err
	}
	return built.WithPins(p.pins), nil
}

type wiring struct {
	*Plan
	builder *topology.Builder
	sources map[string]rows
}

// table returns a table's rows with all that is nested in them. Within is nil for the parent,
// and path has the fields that lead to it from there.
func (w *wiring) table(t *table, within *nest, path []string) rows {
	source, ok := w.sources[t.topic.Name]
	if !ok {
		source = w.source(t.topic)
		w.sources[t.topic.Name] = source
	}
	stored := nodeSerde{t.topic.Schemas}
	admitted := ktable.MapValues(source, func(key scalar.Key, n node) (node, error) { return t.admit(key, n, within) })
	result := ktable.WithValueSerde[scalar.Key, node](ktable.Filter(admitted, func(_ scalar.Key, n node) bool { return n.Body != nil }), stored)

	// Lookups go first, as they store their left side, which is small until it has its lists.
	for _, lookups := range []bool{true, false} {
		for i, n := range t.nests {
			if n.spec.Lookup == lookups {
				result = ktable.WithValueSerde[scalar.Key, node](w.nest(result, t, i, path), stored)
			}
		}
	}
	return result
}

func (w *wiring) nest(owners rows, owner *table, i int, path []string) rows {
	n := owner.nests[i]
	path = append(slices.Clip(path), n.spec.As.Text)
	inner, name := w.table(n.table, n, path), w.edits.nameOf(owner.given, n, path)
	ref := func(key scalar.Key, holder node) (scalar.Key, bool) {
		to, ok, _ := n.ref.Of(key, holder.Row) // admit has seen it succeed
		return to, ok
	}
	if n.spec.Lookup {
		return ktable.ForeignKeyLeftJoin(owners, inner, name, ref, func(_ scalar.Key, row, found node, ok bool) (node, error) {
			if !ok {
				return row.with(len(owner.nests), i, nil), nil
			}
			return row.with(len(owner.nests), i, []node{found}), nil
		})
	}
	lists := ktable.Collect(ktable.GroupBy[scalar.Key, node, scalar.Key](inner, name+"-by-owner", storedKeys{}, ref), name)
	return ktable.LeftJoin(owners, lists, func(_ scalar.Key, row node, list []node, _ bool) (node, error) {
		return row.with(len(owner.nests), i, list), nil
	})
}
