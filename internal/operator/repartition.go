package operator

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/serde"
)

// Repartition declares n as the step that moves a stream's records to the
// partitions of their keys.
func Repartition[K, V any](in plan.Edge[K, V], n *plan.Node) plan.Edge[K, V] {
	n.Kind, n.Keys = plan.Shuffle, in.Keys
	n.Send = func(scope *plan.Scope) error {
		keys, values := Keys[K](scope), Values(scope, in.Values, scope.Topic())
		shuffle, admission := scope.Task.Shuffle(scope.Topic()), NewAdmission(scope)
		Listen(scope, func(m *Message[K, V]) (err error) {
			scope.Enter()
			row := task.Row{Time: m.Time, Headers: m.Headers}
			if !m.NullKey {
				row.Key, err = keys.Encode(m.Key)
			}
			if err == nil {
				err = admission.Check(row.Key, m.Time)
			}
			if !m.NullValue && err == nil {
				row.Value, err = values.Reuse(m.Value, m.Raw)
			}
			if err != nil {
				return err
			}
			return shuffle.Write(&row)
		})
		return nil
	}
	n.Wire = func(scope *plan.Scope) error {
		keys, values := Keys[K](scope), Values(scope, in.Values, scope.Topic())
		out := NewPipe[K, V](scope)
		var m Message[K, V]
		scope.Task.OnRow(scope.Topic(), scope.Label, func(row *task.Row) error {
			if err := m.decode(keys, row.Key, values, row.Value); err != nil {
				return err
			}
			m.Time, m.Headers = row.Time, row.Headers
			return out.Send(&m)
		})
		return nil
	}
	in.Rekeyed = false
	return in.At(in.Then(n))
}

// KeyHeader is the plan.Framing for keys of one type.
func KeyHeader[K any](scope *plan.Scope, topic string, keys any, canonical []byte) ([]byte, error) {
	framed, ok := Bind(as[serde.Serde[K]](keys), serde.Binding{Topic: topic, Key: true}).(serde.Canonical[K])
	if !ok {
		return nil, nil
	}
	var written []byte
	key, err := framed.DecodeCanonical(canonical)
	if err == nil {
		written, err = topicKeys(scope, as[serde.Serde[K]](keys), topic).Encode(key)
	}
	if header, ok := bytes.CutSuffix(written, canonical); ok && err == nil {
		return header, nil
	}
	if err == nil {
		err = errors.New("its key serde does not write a header and then the canonical bytes")
	}
	return nil, fmt.Errorf("cannot place a key as topic %q does: %w; mend that, or wrap the table in ktable.Repartition", topic, err)
}
