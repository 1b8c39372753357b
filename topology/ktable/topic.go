package ktable

import (
	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/operator/table"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/topology"
)

// From reads a topic as a table: the latest value of each key, where a null
// value deletes. A record without a key is dropped and counted. The table gets a
// store, named after the topic, only if a join looks it up or it is
// [topology.Versioned].
func From[K, V any](b *topology.Builder, topic topology.Topic[K, V], opts ...topology.Option) topology.Table[K, V] {
	records := operator.From((*plan.Builder)(b), plan.Opaque[plan.Topic[K, V]](topic).Reveal())
	out := table.ToTable(records, &plan.Node{Op: "Table", Name: topic.Name()})
	table.KeepVersions(out, records.Node.Parents[0], plan.Options(out.Builder, records.Node.Parents[0], opts, table.Versioned, operator.MaxTimeJump))
	return asTable(out)
}

// To writes a table's changes to a topic, with a null value for a deleted key.
// It takes the option [EveryUpdate].
func To[K, V any](t topology.Table[K, V], topic topology.Topic[K, V], opts ...topology.Option) {
	changes := table.ToStream(edge(t), &plan.Node{Op: "ToStream", Hidden: true})
	n := operator.To(changes, plan.Opaque[plan.Topic[K, V]](topic).Reveal(), true)
	_, n.EveryUpdate = plan.Options(changes.Builder, n, opts, everyUpdate)[everyUpdate]
}

// ToStream gives a table's changes as a stream, with a null value for a deleted
// key. It takes the option [EveryUpdate], which is implied if a later step keeps
// state or may drop, rekey or route records. To give the changes another key and
// keep the deletions, use kstream.MapKeys.
func ToStream[K, V any](t topology.Table[K, V], opts ...topology.Option) topology.Stream[K, V] {
	out := table.ToStream(edge(t), &plan.Node{Op: "ToStream"})
	_, out.Node.EveryUpdate = plan.Options(out.Builder, out.Node, opts, everyUpdate)[everyUpdate]
	return topology.Stream[K, V](plan.Hide(out))
}

const everyUpdate = "EveryUpdate"

// EveryUpdate asks for a change after each input record, not one for each key
// and commit. A family is then written again for each child that it gains.
func EveryUpdate() topology.Option {
	return topology.Option(plan.Hide(plan.Option{Name: everyUpdate}))
}

// Repartition moves a table's rows to partitions that weir chooses, through an
// internal topic with the given name. Whatever is joined to the result is moved
// as well, so the join is right however its inputs were partitioned.
// The result has versions only if it is given [topology.Versioned] itself.
func Repartition[K, V any](t topology.Table[K, V], name string, opts ...topology.Option) topology.Table[K, V] {
	in := edge(t)
	changes := table.ToStream(in, &plan.Node{Op: "ToStream", Hidden: true})
	moved := operator.Repartition(changes, &plan.Node{Op: "Repartition", Name: name})
	in.Builder.Claim(moved.Node)
	in.RequireValues(moved.Node, "ktable")
	out := table.ToTable(moved, &plan.Node{Op: "Table", Name: name})
	table.KeepVersions(out, moved.Node, plan.Options(out.Builder, moved.Node, opts, table.Versioned, operator.MaxTimeJump))
	return asTable(out)
}

func edge[K, V any](t topology.Table[K, V]) plan.Edge[K, V] {
	return plan.Opaque[plan.Edge[K, V]](t).Reveal()
}

func asTable[K, V any](e plan.Edge[K, V]) topology.Table[K, V] {
	return topology.Table[K, V](plan.Hide(e))
}

// Global reads all of a topic into a table on every instance, for
// kstream.JoinGlobal and kstream.LeftJoinGlobal. A null value deletes, and a record
// without a key is dropped and counted. How the topic is partitioned is no matter.
//
// An instance loads the table before it takes any task, and then keeps it up to
// date. The topic is the table's only durable copy, so it should be compacted.
func Global[K, V any](b *topology.Builder, topic topology.Topic[K, V], opts ...topology.Option) topology.GlobalTable[K, V] {
	out := operator.Global((*plan.Builder)(b), plan.Opaque[plan.Topic[K, V]](topic).Reveal())
	plan.Options(out.Builder, out.Node, opts)
	return topology.GlobalTable[K, V](plan.Hide(out))
}
