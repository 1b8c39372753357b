package kstream

import (
	"context"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/topology"
)

// mostCalls bounds the limit of a MapConcurrent, which sets how many goroutines a task may have.
const mostCalls = 10_000

// MapConcurrent is [MapValues] for a function that waits, as on an HTTP request. Up
// to limit calls run at once in the process, those for one key one after another.
// The results go on in the order of the records, and no record is committed before
// its call has returned.
//
// The context ends when the task stops, moves or starts over, and f must then return.
// It is called at least once for each record, and may be for one that is then left
// out. An error that wraps a context's stops the app whatever the failure policy.
//
// To start calls early, weir runs the stateless steps before this one twice. If there
// is another kind of step between it and the topic, such as a table, a merge or another
// MapConcurrent, the records first go through an internal topic with the given name.
func MapConcurrent[K, V, W any](s topology.Stream[K, V], name string, limit int, f func(context.Context, K, V) (W, error),
	opts ...topology.Option,
) topology.Stream[K, W] {
	in := edge(s)
	b, direct := in.Builder, operator.Prefetchable(in.Node)
	if !direct {
		in = repartition(in, "Repartition", name)
	}
	n := operator.MapConcurrent(in, name, max(limit, 1), f)
	b.Claim(n)
	b.Require(n, "the function", f != nil)
	plan.Options(b, n, opts)
	if limit < 1 || limit > mostCalls {
		b.Errorf(n, "the limit is %d; it must be from 1 to %d", limit, mostCalls)
	}
	if direct && in.Keys == nil {
		b.Errorf(n, "its keys have no serde; wrap its input in kstream.WithKeySerde")
	}
	return stream(plan.Edge[K, W]{Builder: b, Node: n, Keys: in.Keys, Rekeyed: in.Rekeyed})
}
