package operator

import (
	"bytes"
	"fmt"

	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/serde"
)

// To declares that a stream is written to a topic.
func To[K, V any](in plan.Edge[K, V], topic plan.Topic[K, V], table bool) *plan.Node {
	n := in.Then(&plan.Node{Op: "To", Name: topic.Name, Kind: plan.Sink, Table: table, Keys: topic.Keys, Partitioner: topic.Partitioner})
	in.Builder.CheckName(n)
	checkTopic(in.Builder, n, topic)
	n.Wire = func(scope *plan.Scope) error {
		Listen(scope, writeTo(scope, topic, scope.Task.Outputs.Sink(topic.Name, topic.Partitioner)))
		return nil
	}
	return n
}

func writeTo[K, V any](scope *plan.Scope, topic plan.Topic[K, V], sink task.Sink) func(*Message[K, V]) error {
	if scope.Muted() {
		return func(*Message[K, V]) error { return nil }
	}
	keys, values := topicKeys(scope, topic.Keys, topic.Name), topicValues(scope, topic.Values, topic.Name)
	encodeKey := keys.Encode
	if scope.Kind == plan.Sink && scope.Table {
		encodeKey = (&tableKeys[K]{Codec: keys, topic: topic.Name}).encode
	}
	return func(m *Message[K, V]) (err error) {
		scope.Enter()
		r := task.Record{Time: m.Time, Headers: m.Headers}
		if !m.NullKey {
			r.Key, err = encodeKey(m.Key)
		}
		if !m.NullValue && err == nil {
			r.Value, err = values.Encode(m.Value)
		}
		if err == nil {
			err = sink.Write(r)
		}
		if err != nil && !m.NullKey {
			return WithKey(scope.Task, m.Key, err)
		}
		return err
	}
}

// Route declares that each record of a stream is written to the topic chosen for it.
func Route[K, V any](in plan.Edge[K, V], choose func(*Message[K, V]) (plan.Topic[K, V], error)) *plan.Node {
	return in.Then(&plan.Node{Op: "Route", Kind: plan.Router, Picks: true, Wire: func(scope *plan.Scope) error {
		writers := map[string]func(*Message[K, V]) error{}
		Listen(scope, func(m *Message[K, V]) error {
			scope.Enter()
			watch := WatchValue(scope, &m.Value)
			topic, err := choose(m)
			if err = watch.End(FromUser(err)); err != nil {
				return err
			}
			if writers[topic.Name] == nil {
				sink, err := openRoute(scope.Task, topic)
				if err != nil {
					return err
				}
				writers[topic.Name] = writeTo(scope, topic, sink)
			}
			return writers[topic.Name](m)
		})
		return nil
	}})
}

func openRoute[K, V any](t *task.Context, topic plan.Topic[K, V]) (task.Sink, error) {
	switch {
	case !plan.LegalName(topic.Name):
		return task.Sink{}, FromUser(fmt.Errorf("the function chose topic %s, whose name must be %s", task.Quote([]byte(topic.Name)), plan.NameRule))
	case topic.Keys == nil || topic.Values == nil || topic.Partitioner.Place == nil:
		return task.Sink{}, fmt.Errorf("the function chose topic %q with a nil serde or partitioner", topic.Name)
	}
	return t.Outputs.Route(topic.Name, topic.Partitioner)
}

// HeaderOf returns what a serde writes before a key's canonical bytes, such as a
// schema id. It returns none if the serde does not write keys in that way.
func HeaderOf[K any](keys serde.Serde[K], key K) ([]byte, error) {
	if wrapper, ok := keys.(interface{ WeirHeader(K) ([]byte, error) }); ok {
		return wrapper.WeirHeader(key)
	}
	framed, ok := keys.(serde.Canonical[K])
	if !ok {
		return nil, nil
	}
	written, err := keys.Append(nil, key)
	if err != nil {
		return nil, err
	}
	canonical, err := framed.AppendCanonical(nil, key)
	if header, ok := bytes.CutSuffix(written, canonical); ok {
		return header, err
	}
	return nil, err
}

// tableKeys encodes the keys of a table's output. Kafka knows a key by its bytes,
// so a row that was written under one schema id must stay under it, or a new
// release would leave a stale row beside each new one.
type tableKeys[K any] struct {
	*Codec[K]
	topic string

	asked          bool
	current, first []byte // the serde's header, and the topic's; nil if they are the same
	rewritten      []byte
}

func (t *tableKeys[K]) encode(key K) ([]byte, error) {
	written, err := t.Encode(key)
	if err == nil && !t.asked {
		err = t.compareHeaders(key)
	}
	if err != nil || t.current == nil {
		return written, err
	}
	return t.underFirstHeader(written)
}

func (t *tableKeys[K]) compareHeaders(key K) error {
	header, err := HeaderOf(t.bound, key)
	t.asked = err == nil
	if err != nil || len(header) == 0 {
		return err
	}
	first := t.scope.Task.Outputs.OutputHeader(t.topic, header)
	if !bytes.Equal(first, header) {
		t.current, t.first = header, first
	}
	return nil
}

// underFirstHeader makes sure of each key that the first schema reads it as the current one does.
func (t *tableKeys[K]) underFirstHeader(written []byte) ([]byte, error) {
	body := bytes.TrimPrefix(written, t.current)
	t.rewritten = append(append(t.rewritten[:0], t.first...), body...)
	key, err := t.Decode(t.rewritten)
	if err == nil {
		written, err = t.Encode(key)
	}
	if err == nil && !bytes.Equal(written[len(t.current):], t.rewritten[len(t.first):]) {
		err = fmt.Errorf("it would be read as %+v", key)
	}
	if err != nil {
		return nil, task.Blame(task.Blameless, plan.Incompatible(
			fmt.Errorf("output topic %q holds its rows under another key schema, which does not fit this key: %w", t.topic, err)))
	}
	return t.rewritten, nil
}
