package ktable

import (
	"encoding/binary"
	"fmt"
	"iter"
	"slices"

	"github.com/weirstreams/weir/internal/engine"
	"github.com/weirstreams/weir/internal/flow"
	"github.com/weirstreams/weir/serde"
)

const listFormat = 1

// listSerde is the serde that a collected list carries to the steps that store or
// repartition it. It writes its format, then each item after its length.
type listSerde[V any] struct{ items serde.Serde[V] }

func (s listSerde[V]) Append(dst []byte, list []V) ([]byte, error) {
	var item []byte
	dst = append(dst, listFormat)
	for i, v := range list {
		var err error
		if item, err = s.items.Append(item[:0], v); err != nil {
			return nil, fmt.Errorf("item %d of a list: %w", i, err)
		}
		dst = append(binary.AppendUvarint(dst, uint64(len(item))+1), item...)
	}
	return dst, nil
}

func (s listSerde[V]) Decode(src []byte) (list []V, err error) {
	if err := engine.CheckFormat(src, listFormat); err != nil {
		return nil, fmt.Errorf("a list: %w", err)
	}
	for src = src[1:]; len(src) > 0; {
		var item []byte
		var v V
		if item, src, err = engine.CutField(src); err == nil {
			v, err = s.items.Decode(item)
		}
		if err != nil {
			return nil, fmt.Errorf("item %d of a list: %w", len(list), err)
		}
		list = append(list, v)
	}
	return slices.Clip(list), nil // so that joiners may append to it
}

func (s listSerde[V]) Bind(to serde.Binding) serde.Serde[[]V] {
	return listSerde[V]{flow.Bind(s.items, to)}
}

// WeirEncoding is for the upgrade check, as with the serdes of package serde.
func (s listSerde[V]) WeirEncoding() (family, layout string) {
	if known, ok := s.items.(interface{ WeirEncoding() (string, string) }); ok {
		if family, layout = known.WeirEncoding(); family != "" {
			return "list of " + family, layout
		}
	}
	return "", ""
}

// sortedList reads what is stored for a group into the list that [Collect] gives.
type sortedList[V any] struct {
	listSerde[V]
	compare func(a, b V) int // or nil
}

func (s sortedList[V]) Decode(src []byte) ([]V, error) {
	list, err := s.listSerde.Decode(src)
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
		v, err := s.items.Decode(item)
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
	s.items = flow.Bind(s.items, to)
	return s
}
