package kstream

import (
	"fmt"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/operator/table"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/topology"
)

// Top keeps the n greatest values of each key, greatest first, in a store with the given
// name. After [WindowBy] it does so for each key and window, and a list leaves the store
// with its window. Compare is as for slices.SortFunc; reverse it to keep the least.
//
// The order of arrival makes no difference. Values that compare finds equal come in
// their own order, least first: strings bytewise, numbers by value, structs field by
// field, and then by their encoded bytes. A value that comes twice counts twice.
//
// Every record counts as an event of its own, so this is not for a table's changes. To
// rank the rows of a windowed aggregate, use ktable.Top.
func Top[K, V any](g Grouped[K, V], name string, n int, compare func(a, b V) int, opts ...topology.Option) topology.Table[K, []V] {
	r := table.Ranking[V]{N: n, Compare: compare}
	in := inputOf(g, func(lists *operator.Codec[[]V], m *operator.Message[K, V], acc *table.Accumulator[[]V]) error {
		at, err := r.Place(lists, acc.Value, m.Value)
		if at == n || err != nil {
			return err
		}
		own, err := lists.Copy([]V{m.Value}, nil) // the message's value is only lent
		if err == nil {
			acc.Value = r.Insert(acc.Value, at, own[0])
		}
		return err
	})
	in.commutes = true
	merge := func(lists *operator.Codec[[]V], _ K, earlier, later []V) ([]V, error) {
		return r.Merge(lists, earlier, later)
	}
	out := fold(&plan.Node{Op: "Top", Name: name}, []foldInput[K, []V]{in}, operator.ListSerde[V]{Items: g.in.Values}, merge, opts)

	// A list that was cut at one length cannot be made right for another.
	if out.Node.Settings != "" {
		out.Node.Settings += ", "
	}
	out.Node.Settings += fmt.Sprintf("top %d", n)
	if n < 1 {
		out.Builder.Errorf(out.Node, "n is %d; it must be at least 1", n)
	}
	out.Builder.Require(out.Node, "the compare function", compare != nil)
	g.in.RequireValues(out.Node, "kstream")
	return foldedTable(out)
}
