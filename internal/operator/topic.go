package operator

import (
	"fmt"

	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/serde"
)

// From declares a stream read from a topic. A repartition follows it, which is
// used only if the records are later joined to repartitioned ones.
func From[K, V any](b *plan.Builder, topic plan.Topic[K, V]) plan.Edge[K, V] {
	source := b.Add(&plan.Node{Op: "From", Name: topic.Name, Kind: plan.Source, Keys: topic.Keys, Partitioner: topic.Partitioner})
	_, source.Framed = Bind(topic.Keys, serde.Binding{Topic: topic.Name, Key: true}).(serde.Canonical[K])
	b.Claim(source)
	checkTopic(b, source, topic)
	checkExtractor(b, source, topic)
	source.Wire = func(scope *plan.Scope) error {
		wireSource(scope, topic)
		return nil
	}
	in := plan.Edge[K, V]{Builder: b, Node: source, Keys: topic.Keys, Values: topic.Values}
	return Repartition(in, &plan.Node{Op: "Repartition", Name: topic.Name, Optional: true, Hidden: true})
}

func wireSource[K, V any](scope *plan.Scope, topic plan.Topic[K, V]) {
	keys, values := topicKeys(scope, topic.Keys, topic.Name), topicValues(scope, topic.Values, topic.Name)
	keys.fault, values.fault = task.Undecodable, task.Undecodable
	canonical, out := Keys[K](scope), NewPipe[K, V](scope)
	_, framed := topic.Keys.(serde.Canonical[K])
	noteHeader := scope.Task.KeyHeaders.Watcher(topic.Name)
	watched := framed && scope.Stateful() && scope.Task.Partitions[topic.Name] > 1
	checkPlacement := func(written []byte, key K) error {
		id, err := canonical.Encode(key)
		switch {
		case err != nil:
			return err
		case scope.Joined:
			return scope.Task.Inputs.CheckPlacement(topic.Name, written, id, topic.Partitioner)
		}
		noteHeader(written, id)
		return nil
	}
	var m Message[K, V]
	read := timed(scope, topic, &m, func(r *task.Record) error {
		err := m.decode(keys, r.Key, values, r.Value)
		m.Time, m.Headers = r.Time, r.Headers
		return err
	})
	scope.Task.Inputs.OnRecord(topic.Name, scope.Label, func(r *task.Record) (err error) {
		if err = read(r); err != nil {
			return err
		}
		if (scope.Joined || watched) && !m.NullKey {
			if err = checkPlacement(r.Key, m.Key); err != nil {
				return err
			}
		}
		return out.Send(&m)
	})
}

func (m *Message[K, V]) decode(keys *Codec[K], key []byte, values *Codec[V], value []byte) (err error) {
	*m = Message[K, V]{NullKey: key == nil, NullValue: value == nil}
	if key != nil {
		m.Key, err = keys.Decode(key)
	}
	if value != nil && err == nil {
		m.Value, err = values.Decode(value)
		m.Raw = values.raw(value)
	}
	return err
}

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
	encodeKey, values := topicKeys(scope, topic.Keys, topic.Name).Encode, topicValues(scope, topic.Values, topic.Name)
	if scope.Kind == plan.Sink && scope.Table {
		encodeKey = newTableKeys(scope, topic.Keys, topic.Name).encode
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

func checkTopic[K, V any](b *plan.Builder, n *plan.Node, topic plan.Topic[K, V]) {
	b.Require(n, "the topic's key serde", topic.Keys != nil)
	b.Require(n, "the topic's value serde", topic.Values != nil)
	b.Require(n, "the topic's partitioner", topic.Partitioner.Place != nil)
	if checker, ok := Bind(topic.Keys, serde.Binding{Topic: topic.Name, Key: true}).(serde.Checker); ok {
		n.Checks = append(n.Checks, plan.Check{What: fmt.Sprintf("the keys of topic %q", topic.Name), Checker: checker})
	}
	if checker, ok := Bind(topic.Values, serde.Binding{Topic: topic.Name}).(serde.Checker); ok {
		n.Checks = append(n.Checks, plan.Check{What: fmt.Sprintf("the values of topic %q", topic.Name), Checker: checker})
	}
}
