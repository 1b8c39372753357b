package ktable

import (
	"time"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/operator/table"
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
	return asTable(table.Suppress(in, name, func(n *plan.Node) (int64, operator.Timing) {
		b.Claim(n)
		in.RequireValues(n, "ktable")
		return operator.Millis(b, n, "the limit", limit, 0), operator.TimingOf(b, n, plan.Options(b, n, opts, operator.MaxTimeJump, operator.AdvanceWhenIdle))
	}))
}

// Expire deletes each row, with a tombstone, once its watermark is ttl past the
// row's timestamp. An update that is already too old deletes its row, and is counted
// as dropped. The rows are kept in a store with the given name.
//
// Only the result loses rows: an aggregate upstream keeps its accumulator. The
// tables upstream are flushed after each record, as each dates its row.
//
// It takes the options [topology.MaxTimeJump] and [topology.AdvanceWhenIdle].
func Expire[K, V any](t topology.Table[K, V], name string, ttl time.Duration, opts ...topology.Option) topology.Table[K, V] {
	in := edge(t)
	b, n := in.Builder, in.Then(&plan.Node{Op: "Expire", Name: name, Kind: plan.Root, Table: true, Stores: true, EveryUpdate: true})
	n.Reading = operator.ReadStamped[K](in.Values)
	b.Claim(n)
	in.RequireValues(n, "ktable")
	span := operator.Millis(b, n, "the time to live", ttl, time.Millisecond)
	timing := operator.TimingOf(b, n, plan.Options(b, n, opts, operator.MaxTimeJump, operator.AdvanceWhenIdle))
	n.Time = timing.Declare(plan.Time{Ordered: true, Punctual: true, Hold: plan.HoldFor(0)})
	n.Wire = func(s *plan.Scope) error { return table.WireExpire[K](s, in.Values, span) }
	return asTable(in.At(n))
}
