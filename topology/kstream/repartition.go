package kstream

import (
	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/operator/table"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/topology"
)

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
