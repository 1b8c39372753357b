package processor

import (
	"slices"
	"time"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/operator/process"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
)

// Process calls f for each record, nulls included, and gives the stream of what is
// forwarded. That may have any keys, so a later step that needs them in place
// repartitions it.
//
// If the processor has a store or a timer and an earlier step has changed the keys,
// the input first goes through an internal topic with the given name.
//
// It takes the options [Uses], [OnTimer] and [Every], and for its stream time
// [topology.MaxTimeJump] and [topology.AdvanceWhenIdle].
func Process[K, V, L, W any](s topology.Stream[K, V], name string, f func(*Context[L, W], topology.Record[K, V]) error,
	opts ...topology.Option,
) topology.Stream[L, W] {
	in, n := declare(s, "Process", name, f, opts, func(c *process.Call) *Context[L, W] {
		return &Context[L, W]{call: call{c}, out: operator.NewPipe[L, W](c.Scope), isZero: operator.IsZeroOf[K, L]}
	})
	n.Rekeys = true
	return topology.Stream[L, W](plan.Hide(plan.Edge[L, W]{Builder: in.Builder, Node: n, Rekeyed: true}))
}

// ProcessValues is [Process] for a function that forwards values only. They keep
// the key of the record that is being processed, so nothing is repartitioned later.
func ProcessValues[K, V, W any](s topology.Stream[K, V], name string, f func(*ValueContext[W], topology.Record[K, V]) error,
	opts ...topology.Option,
) topology.Stream[K, W] {
	in, n := declare(s, "ProcessValues", name, f, opts, func(c *process.Call) *ValueContext[W] {
		return &ValueContext[W]{call{c}, process.KeepKeys[K, W](c)}
	})
	return topology.Stream[K, W](plan.Hide(plan.Edge[K, W]{Builder: in.Builder, Node: n, Keys: in.Keys, Rekeyed: in.Rekeyed}))
}

// A part is what one of this package's options adds to a processor.
type part struct {
	// node declares the step that has the part's store, if it has one.
	node func(then func(*plan.Node) *plan.Node, b *plan.Builder) *plan.Node

	// check reports mistakes. Context is a nil pointer of the processor's type.
	check func(b *plan.Builder, processor *plan.Node, context Scope)

	// wire sets the part up in a task. Own is the scope of its node.
	wire func(context Scope, own *plan.Scope) error

	by Clock // if it goes by one
}

func (p part) option(name string) topology.Option {
	return topology.Option(plan.Hide(plan.Option{Name: name, Value: p}))
}

// splitOptions returns the parts, with those that have a store first.
func splitOptions(opts []topology.Option) (parts []part, stored int, others []topology.Option) {
	for _, o := range opts {
		switch p, ok := plan.Opaque[plan.Option](o).Reveal().Value.(part); {
		case !ok:
			others = append(others, o)
		case p.node == nil:
			parts = append(parts, p)
		default:
			parts = slices.Insert(parts, stored, p)
			stored++
		}
	}
	return parts, stored, others
}

// declare gives each store and timer a step of its own, between the input and the
// processor. So each has a changelog, and a place in the upgrade check.
func declare[K, V any, C Scope](s topology.Stream[K, V], op, name string, f func(C, topology.Record[K, V]) error,
	opts []topology.Option, newContext func(*process.Call) C,
) (plan.Edge[K, V], *plan.Node) {
	parts, stored, others := splitOptions(opts)
	in := plan.Opaque[plan.Edge[K, V]](s).Reveal()
	moved := in.Rekeyed && stored > 0
	if moved {
		in = plan.Opaque[plan.Edge[K, V]](kstream.Repartition(s, name)).Reveal()
	}
	b, n := in.Builder, &plan.Node{Op: op, Name: name, EveryUpdate: true, Picks: true, Retimes: true, Redates: true}
	for _, p := range parts[:stored] {
		n.Parents = append(n.Parents, p.node(in.Then, b))
	}
	in.Then(n)
	if !moved {
		b.Claim(n)
	}
	b.Require(n, "the function", f != nil)
	timing := operator.TimingOf(b, n, plan.Options(b, n, others, operator.MaxTimeJump, operator.AdvanceWhenIdle))
	for _, store := range n.Parents[1:] {
		store.Revision, store.FromNow = n.Revision, n.FromNow
	}
	for _, p := range parts {
		p.check(b, n, *new(C))
	}
	if timing != (operator.Timing{}) || slices.ContainsFunc(parts, func(p part) bool { return p.by == StreamTime }) {
		n.Time = timing.Declare(plan.Time{Ordered: true, Punctual: true, Hold: plan.HoldFor(0)})
	}

	n.Wire = func(scope *plan.Scope) error {
		context := newContext(process.NewCall(scope))
		for i, p := range parts {
			var own *plan.Scope
			if i < stored {
				own = scope.Parent(1 + i).(*plan.Scope)
			}
			if err := p.wire(context, own); err != nil {
				return err
			}
		}
		process.Listen(context.current(), func(m *operator.Message[K, V]) error {
			return f(context, topology.Record[K, V]{
				Key: m.Key, Value: m.Value, NullKey: m.NullKey, NullValue: m.NullValue,
				Time: time.UnixMilli(m.Time), Headers: task.ConvertHeaders[topology.Header](m.Headers),
			})
		})
		return nil
	}
	return in, n
}

// storeNode declares the step that holds a part's store.
func storeNode(then func(*plan.Node) *plan.Node, b *plan.Builder, op, name, settings string) *plan.Node {
	n := then(&plan.Node{Op: op, Name: name, Settings: settings, Stores: true, HoldsStore: true, Wire: func(scope *plan.Scope) error {
		scope.Provide(scope)
		return nil
	}})
	b.Claim(n)
	return n
}

// checkCallback reports a function that a processor with this context cannot call.
func checkCallback[C Scope](b *plan.Builder, n *plan.Node, option string, present bool, context Scope) {
	b.Require(n, "the function of "+option, present)
	if _, ok := context.(C); !ok {
		b.Errorf(n, "the function of %s takes a %T; it must take a %T, as the processor's own does", option, *new(C), context)
	}
}

// missing is the option that was given a nil declaration.
func missing(what string) topology.Option {
	return part{check: func(b *plan.Builder, n *plan.Node, _ Scope) { b.Require(n, what, false) }}.option(what)
}
