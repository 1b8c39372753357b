package kstream

import (
	"time"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/operator/table"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/topology"
)

// From reads a topic as a stream.
func From[K, V any](b *topology.Builder, topic topology.Topic[K, V], opts ...topology.Option) topology.Stream[K, V] {
	out := operator.From((*plan.Builder)(b), plan.Opaque[plan.Topic[K, V]](topic).Reveal())
	plan.Options(out.Builder, out.Node.Parents[0], opts)
	return stream(out)
}

// To writes a stream to a topic. By default, the app creates one that is missing.
func To[K, V any](s topology.Stream[K, V], topic topology.Topic[K, V], opts ...topology.Option) {
	in := edge(s)
	plan.Options(in.Builder, operator.To(in, plan.Opaque[plan.Topic[K, V]](topic).Reveal(), false), opts)
}

func edge[K, V any](s topology.Stream[K, V]) plan.Edge[K, V] {
	return plan.Opaque[plan.Edge[K, V]](s).Reveal()
}

func stream[K, V any](e plan.Edge[K, V]) topology.Stream[K, V] {
	return topology.Stream[K, V](plan.Hide(e))
}

// Route writes each record to the topic that choose returns for it, with that
// topic's serdes and partitioner, which must be the same whenever its name is.
//
// Route creates no topic, and one that does not exist stops the app whatever its
// failure policy. The topic may not be one that the topology reads.
func Route[K, V any](s topology.Stream[K, V], choose func(topology.Record[K, V]) (topology.Topic[K, V], error), opts ...topology.Option) {
	in := edge(s)
	n := operator.Route(in, func(m *operator.Message[K, V]) (plan.Topic[K, V], error) {
		topic, err := choose(topology.Record[K, V]{
			Key: m.Key, Value: m.Value, NullKey: m.NullKey, NullValue: m.NullValue,
			Time: time.UnixMilli(m.Time), Headers: task.ConvertHeaders[topology.Header](m.Headers),
		})
		return plan.Opaque[plan.Topic[K, V]](topic).Reveal(), err
	})
	in.Builder.Require(n, "the function", choose != nil)
	plan.Options(in.Builder, n, opts)
}

// Merge gives the records of all the streams, each stream's in their order. The
// result has the first key serde and the first value serde that any of them has.
//
// The streams' topics may differ in partition count and partitioner. So unless the
// streams are branches of one, a later step that needs each key in one partition
// repartitions them, as after a change of keys. [MergeInPlace] spares that.
func Merge[K, V any](s topology.Stream[K, V], others ...topology.Stream[K, V]) topology.Stream[K, V] {
	return merge(s, others, false)
}

// MergeInPlace is [Merge] for topics with one partition count, partitioner and key
// schema id. Later steps read them with no repartition, with no repartition.
// Each record is checked, and one that lies in
// another partition than its key's others stops the app.
func MergeInPlace[K, V any](s topology.Stream[K, V], others ...topology.Stream[K, V]) topology.Stream[K, V] {
	return merge(s, others, true)
}

func merge[K, V any](s topology.Stream[K, V], others []topology.Stream[K, V], inPlace bool) topology.Stream[K, V] {
	edges := []plan.Edge[K, V]{edge(s)}
	for _, other := range others {
		edges = append(edges, edge(other))
	}
	return stream(operator.Merge(edges, inPlace))
}

// FromAll reads several topics as one stream. It is [From] for each, with its own
// serdes, and then [Merge].
func FromAll[K, V any](b *topology.Builder, topics []topology.Topic[K, V], opts ...topology.Option) topology.Stream[K, V] {
	if len(topics) == 0 {
		builder := (*plan.Builder)(b)
		n := builder.Add(&plan.Node{Op: "FromAll", Kind: plan.Source})
		builder.Errorf(n, "the list of topics is empty")
		return stream(operator.Repartition(plan.Edge[K, V]{Builder: builder, Node: n}, &plan.Node{Optional: true}))
	}
	streams := make([]topology.Stream[K, V], len(topics))
	for i, topic := range topics {
		streams[i] = From(b, topic, opts...)
	}
	if len(streams) == 1 {
		return streams[0]
	}
	return Merge(streams[0], streams[1:]...)
}

// Repartition brings the records of each key to one partition, through an
// internal topic with the given name. Steps that need this do it themselves
// after a change of key; call it to share one topic among them, or when the
// input's producers do not keep a key in one partition.
func Repartition[K, V any](s topology.Stream[K, V], name string, opts ...topology.Option) topology.Stream[K, V] {
	out := repartition(edge(s), "Repartition", name)
	out.Builder.Claim(out.Node)
	plan.Options(out.Builder, out.Node, opts)
	return stream(out)
}

func repartition[K, V any](in plan.Edge[K, V], op, name string) plan.Edge[K, V] {
	out := operator.Repartition(in, &plan.Node{Op: op, Name: name})
	if in.Keys == nil {
		in.Builder.Errorf(out.Node, "its keys have no serde; wrap its input in kstream.WithKeySerde")
	}
	in.RequireValues(out.Node, "kstream")
	return out
}

// ToTable keeps the latest value of each key; a null value deletes. It
// repartitions the stream if its keys have changed. It takes the option
// [topology.Versioned].
func ToTable[K, V any](s topology.Stream[K, V], name string, opts ...topology.Option) topology.Table[K, V] {
	in := edge(s)
	rekeyed := in.Rekeyed
	if rekeyed {
		in = repartition(in, "ToTable", name)
	}
	out := table.ToTable(in, &plan.Node{Op: "ToTable", Name: name, EveryUpdate: true})
	if !rekeyed {
		in.RequireValues(out.Node, "kstream")
	}
	out.Builder.Claim(out.Node)
	table.KeepVersions(out, out.Node, plan.Options(out.Builder, out.Node, opts, table.Versioned, operator.MaxTimeJump))
	return topology.Table[K, V](plan.Hide(out))
}
