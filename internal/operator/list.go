package operator

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/serde"
)

// ListFormat is the first byte of an encoded list.
const ListFormat = 1

// ListSerde is the serde that a list carries to the steps that store or
// repartition it. It writes its format, then each item after its length.
type ListSerde[V any] struct{ Items serde.Serde[V] }

// Append implements serde.Serde.
func (s ListSerde[V]) Append(dst []byte, list []V) ([]byte, error) {
	var item []byte
	dst = append(dst, ListFormat)
	for i, v := range list {
		var err error
		if item, err = s.Items.Append(item[:0], v); err != nil {
			return nil, fmt.Errorf("item %d of a list: %w", i, err)
		}
		dst = append(binary.AppendUvarint(dst, uint64(len(item))+1), item...)
	}
	return dst, nil
}

// Decode implements serde.Serde.
func (s ListSerde[V]) Decode(src []byte) (list []V, err error) {
	if err := task.CheckFormat(src, ListFormat); err != nil {
		return nil, fmt.Errorf("a list: %w", err)
	}
	for src = src[1:]; len(src) > 0; {
		var item []byte
		var v V
		if item, src, err = task.CutField(src); err == nil {
			v, err = s.Items.Decode(item)
		}
		if err != nil {
			return nil, fmt.Errorf("item %d of a list: %w", len(list), err)
		}
		list = append(list, v)
	}
	return slices.Clip(list), nil // so that joiners may append to it
}

// Bind implements serde.Binder.
func (s ListSerde[V]) Bind(to serde.Binding) serde.Serde[[]V] {
	return ListSerde[V]{Bind(s.Items, to)}
}

// WeirEncoding is for the upgrade check, as with the serdes of package serde.
func (s ListSerde[V]) WeirEncoding() (family, layout string) {
	items := plan.EncodingOf(s.Items)
	if items.Family == "" {
		return "", ""
	}
	return "list of " + items.Family, items.Layout
}
