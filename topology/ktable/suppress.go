package ktable

import (
	"time"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/topology"
)

// Suppress limits how often each row changes. A key's first change starts a wait,
// and once the watermark is limit past it, the key's latest change goes on, with its
// own time. The changes wait in a store with the given name.
//
// It takes the options [topology.MaxTimeJump] and [topology.AdvanceWhenIdle]. To
// hold windows back until they close, see kstream.FinalResults.
func Suppress[K, V any](t topology.Table[K, V], name string, limit time.Duration, opts ...topology.Option) topology.Table[K, V] {
	in := edge(t)
	b := in.Builder
	return table(operator.Suppress(in, name, func(n *plan.Node) (int64, operator.Timing) {
		b.Claim(n)
		in.RequireValues(n, "ktable")
		return operator.Millis(b, n, "the limit", limit, 0), operator.TimingOf(b, n, plan.Options(b, n, opts, operator.MaxTimeJump, operator.AdvanceWhenIdle))
	}))
}
