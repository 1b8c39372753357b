package ktable

import (
	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/topology"
)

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
