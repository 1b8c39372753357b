package ktable

import (
	"github.com/weirstreams/weir/internal/flow"
	"github.com/weirstreams/weir/internal/graph"
	"github.com/weirstreams/weir/topology"
)

// From reads a topic as a table: the latest value of each key, where a null
// value deletes. A record without a key is dropped and counted. The table gets a
// store, named after the topic, only if a join looks it up or it is
// [topology.Versioned].
func From[K, V any](b *topology.Builder, topic topology.Topic[K, V], opts ...topology.Option) topology.Table[K, V] {
	records := flow.From((*graph.Builder)(b), graph.Opaque[graph.Topic[K, V]](topic).Reveal())
	out := flow.ToTable(records, &graph.Node{Op: "Table", Name: topic.Name()})
	flow.KeepVersions(out, records.Node.Parents[0], graph.Options(out.Builder, records.Node.Parents[0], opts, flow.Versioned, flow.MaxTimeJump))
	return table(out)
}

// To writes a table's changes to a topic, with a null value for a deleted key.
// It takes the option [EveryUpdate].
func To[K, V any](t topology.Table[K, V], topic topology.Topic[K, V], opts ...topology.Option) {
	changes := flow.ToStream(edge(t), &graph.Node{Op: "ToStream", Hidden: true})
	n := flow.To(changes, graph.Opaque[graph.Topic[K, V]](topic).Reveal(), true)
	_, n.EveryUpdate = graph.Options(changes.Builder, n, opts, everyUpdate)[everyUpdate]
}

// ToStream gives a table's changes as a stream, with a null value for a deleted
// key. It takes the option [EveryUpdate], which is implied if a later step keeps
// state or may drop, rekey or route records. To give the changes another key and
// keep the deletions, use kstream.MapKeys.
func ToStream[K, V any](t topology.Table[K, V], opts ...topology.Option) topology.Stream[K, V] {
	out := flow.ToStream(edge(t), &graph.Node{Op: "ToStream"})
	_, out.Node.EveryUpdate = graph.Options(out.Builder, out.Node, opts, everyUpdate)[everyUpdate]
	return topology.Stream[K, V](graph.Hide(out))
}

const everyUpdate = "EveryUpdate"

// EveryUpdate asks for a change after each input record, not one for each key
// and commit. A family is then written again for each child that it gains.
func EveryUpdate() topology.Option {
	return topology.Option(graph.Hide(graph.Option{Name: everyUpdate}))
}

// Repartition moves a table's rows to partitions that weir chooses, through an
// internal topic with the given name. Whatever is joined to the result is moved
// as well, so the join is right however its inputs were partitioned.
// The result has versions only if it is given [topology.Versioned] itself.
func Repartition[K, V any](t topology.Table[K, V], name string, opts ...topology.Option) topology.Table[K, V] {
	in := edge(t)
	changes := flow.ToStream(in, &graph.Node{Op: "ToStream", Hidden: true})
	moved := flow.Repartition(changes, &graph.Node{Op: "Repartition", Name: name})
	in.Builder.Claim(moved.Node)
	in.RequireValues(moved.Node, "ktable")
	out := flow.ToTable(moved, &graph.Node{Op: "Table", Name: name})
	flow.KeepVersions(out, moved.Node, graph.Options(out.Builder, moved.Node, opts, flow.Versioned, flow.MaxTimeJump))
	return table(out)
}

func edge[K, V any](t topology.Table[K, V]) graph.Edge[K, V] {
	return graph.Opaque[graph.Edge[K, V]](t).Reveal()
}

func table[K, V any](e graph.Edge[K, V]) topology.Table[K, V] {
	return topology.Table[K, V](graph.Hide(e))
}
