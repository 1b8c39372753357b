package kstream

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"

	"github.com/weirstreams/weir/internal/operator"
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
	r := ranking[V]{n, compare}
	in := inputOf(g, func(lists *operator.Codec[[]V], m *operator.Message[K, V], acc *operator.Accumulator[[]V]) error {
		at, err := r.place(lists, acc.Value, m.Value)
		if at == n || err != nil {
			return err
		}
		own, err := lists.Copy([]V{m.Value}, nil) // the message's value is only lent
		if err == nil {
			acc.Value = r.insert(acc.Value, at, own[0])
		}
		return err
	})
	in.commutes = true
	merge := func(lists *operator.Codec[[]V], _ K, earlier, later []V) ([]V, error) {
		return r.merge(lists, earlier, later)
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

// A ranking keeps lists sorted and no longer than n.
type ranking[V any] struct {
	n       int
	compare func(a, b V) int
}

// place returns the index that a value would have in a list, which is n if it is too low.
func (r ranking[V]) place(lists *operator.Codec[[]V], list []V, value V) (int, error) {
	low, high := 0, len(list)
	// The last is tried first, as most values lose to it.
	for probe := high - 1; low < high; probe = (low + high) / 2 {
		ahead, err := r.isAhead(lists, value, list[probe])
		switch {
		case err != nil:
			return 0, err
		case ahead:
			high = probe
		default:
			low = probe + 1
		}
	}
	return low, nil
}

func (r ranking[V]) isAhead(lists *operator.Codec[[]V], a, b V) (bool, error) {
	if order := r.compare(a, b); order != 0 {
		return order > 0, nil
	}
	if order := bytes.Compare(ordered(a), ordered(b)); order != 0 {
		return order < 0, nil
	}
	// They may yet differ, in fields that are not exported.
	first, err := lists.Append(nil, []V{a})
	if err != nil {
		return false, err
	}
	second, err := lists.Encode([]V{b})
	return bytes.Compare(first, second) < 0, err
}

func ordered[V any](value V) []byte {
	return operator.AppendOrdered(nil, reflect.ValueOf(&value).Elem())
}

func (r ranking[V]) insert(list []V, at int, value V) []V {
	return slices.Insert(list[:min(len(list), r.n-1)], at, value)
}

func (r ranking[V]) merge(lists *operator.Codec[[]V], into, others []V) ([]V, error) {
	for _, value := range others {
		at, err := r.place(lists, into, value)
		if at == r.n || err != nil {
			return into, err // the rest are lower still
		}
		into = r.insert(into, at, value)
	}
	return into, nil
}
