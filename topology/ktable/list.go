package ktable

import (
	"fmt"
	"iter"
	"slices"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/serde"
)

// sortedList reads what is stored for a group into the list that [Collect] gives.
type sortedList[V any] struct {
	operator.ListSerde[V]
	compare func(a, b V) int // or nil
}

func (s sortedList[V]) Decode(src []byte) ([]V, error) {
	list, err := s.ListSerde.Decode(src)
	if s.compare != nil {
		slices.SortStableFunc(list, s.compare)
	}
	return list, err
}

// WeirCollect, WeirEach and WeirSorts let a query read a list an item at a time.
func (s sortedList[V]) WeirCollect(items iter.Seq[[]byte]) (list []V, err error) {
	err = s.decodeEach(items, func(v *V) error {
		list = append(list, *v)
		return nil
	})
	if s.WeirSorts() && err == nil {
		slices.SortStableFunc(list, s.compare)
	}
	return slices.Clip(list), err
}

func (s sortedList[V]) WeirEach(items iter.Seq[[]byte], visit func(item any) error) error {
	if !s.WeirSorts() {
		return s.decodeEach(items, func(v *V) error { return visit(v) })
	}
	list, err := s.WeirCollect(items)
	for i := 0; i < len(list) && err == nil; i++ {
		err = visit(&list[i])
	}
	return err
}

func (s sortedList[V]) WeirSorts() bool { return s.compare != nil }

func (s sortedList[V]) decodeEach(items iter.Seq[[]byte], visit func(*V) error) error {
	i := 0
	for item := range items {
		v, err := s.Items.Decode(item)
		if err != nil {
			return fmt.Errorf("cannot decode item %d of a list: %w", i, err)
		}
		if err := visit(&v); err != nil {
			return err
		}
		i++
	}
	return nil
}

func (s sortedList[V]) Bind(to serde.Binding) serde.Serde[[]V] {
	s.Items = operator.Bind(s.Items, to)
	return s
}
