package ktable

import (
	"fmt"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/topology"
)

const pairFormat = 1

// pairSerde is for a row that travels as a value. It writes its format, the key's canonical
// bytes after their length, and the value. So the key's schema is registered nowhere.
type pairSerde[K, V any] struct {
	keys   serde.Serde[K]
	values serde.Serde[V]
}

func (s pairSerde[K, V]) Append(dst []byte, row topology.Pair[K, V]) ([]byte, error) {
	id, err := operator.AppendCanonical(s.keys, nil, row.Key)
	if err != nil {
		return nil, fmt.Errorf("the key of a ranked row: %w", err)
	}
	if id == nil {
		id = []byte{} // which a field tells from none
	}
	return s.values.Append(task.AppendField(append(dst, pairFormat), id), row.Value)
}

func (s pairSerde[K, V]) Decode(src []byte) (row topology.Pair[K, V], err error) {
	if err := task.CheckFormat(src, pairFormat); err != nil {
		return row, fmt.Errorf("a ranked row: %w", err)
	}
	id, value, err := task.CutField(src[1:])
	if err == nil {
		row.Key, err = operator.DecodeCanonical(s.keys, id)
	}
	if err != nil {
		return row, fmt.Errorf("the key of a ranked row: %w", err)
	}
	row.Value, err = s.values.Decode(value)
	return row, err
}

func (s pairSerde[K, V]) Bind(to serde.Binding) serde.Serde[topology.Pair[K, V]] {
	return pairSerde[K, V]{operator.Bind(s.keys, serde.Binding{Topic: to.Topic, Key: true}), operator.Bind(s.values, to)}
}

// WeirEncoding is for the upgrade check. The aggregate's store answers for the keys.
func (s pairSerde[K, V]) WeirEncoding() (family, layout string) {
	values := plan.EncodingOf(s.values)
	if values.Family == "" {
		return "", ""
	}
	return "rows of " + values.Family, values.Layout
}
