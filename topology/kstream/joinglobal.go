package kstream

import (
	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/topology"
)

// JoinGlobal joins each record to the row of a global table whose key pick gives.
// A record for which pick returns false, or whose row is absent, gives nothing.
// The result keeps the record's key, time and headers, and nothing is repartitioned.
//
// The row is the one that the instance has at that moment, whatever the record's
// time, and a change to the table gives no result by itself. A record with a null
// value is dropped and counted.
func JoinGlobal[K, V, G, T, W any](s topology.Stream[K, V], t topology.GlobalTable[G, T], pick func(K, V) (G, bool),
	join func(key K, value V, row T) (W, error), opts ...topology.Option,
) topology.Stream[K, W] {
	var either func(K, V, T, bool) (W, error)
	if join != nil {
		either = func(key K, value V, row T, _ bool) (W, error) { return join(key, value, row) }
	}
	return joinGlobal(edge(s), t, "JoinGlobal", false, pick, either, opts)
}

// LeftJoinGlobal is [JoinGlobal] with a result for a record that has no row too.
func LeftJoinGlobal[K, V, G, T, W any](s topology.Stream[K, V], t topology.GlobalTable[G, T], pick func(K, V) (G, bool),
	join func(key K, value V, row T, hasRow bool) (W, error), opts ...topology.Option,
) topology.Stream[K, W] {
	return joinGlobal(edge(s), t, "LeftJoinGlobal", true, pick, join, opts)
}

func joinGlobal[K, V, G, T, W any](in plan.Edge[K, V], t topology.GlobalTable[G, T], op string, left bool, pick func(K, V) (G, bool),
	join func(K, V, T, bool) (W, error), opts []topology.Option,
) topology.Stream[K, W] {
	global := plan.Opaque[plan.Edge[G, T]](t).Reveal()
	n := in.Then(&plan.Node{Op: op, Global: global.Node, EveryUpdate: true, Picks: true})
	in.Builder.Require(n, "the global table", global.Node != nil)
	in.Builder.Require(n, "the function that picks the key", pick != nil)
	in.Builder.Require(n, "the join function", join != nil)
	plan.Options(in.Builder, n, opts)
	n.Wire = func(scope *plan.Scope) error {
		table, out := operator.OpenGlobal(scope, global), &outlet[K, W]{Pipe: operator.NewPipe[K, W](scope)}
		take := func(m *operator.Message[K, V]) (err error) {
			var row T
			var found bool
			if key, ok := pick(m.Key, m.Value); ok {
				row, found, err = table.Lookup(key)
			} else if !left {
				scope.Drop(operator.NoKey)
			}
			if err != nil || !found && !left {
				return err
			}
			value, err := join(m.Key, m.Value, row, found)
			if err != nil {
				return operator.FromUser(err)
			}
			return out.give(operator.Message[K, W]{Key: m.Key, NullKey: m.NullKey, Value: value, Time: m.Time, Headers: m.Headers})
		}
		operator.Listen(scope, func(m *operator.Message[K, V]) error {
			if m.NullValue {
				scope.Drop(operator.NoValue)
				return nil
			}
			scope.Enter()
			watch := operator.WatchValue(scope, &m.Value)
			return watch.End(take(m))
		})
		return nil
	}
	return stream(plan.Edge[K, W]{Builder: in.Builder, Node: n, Keys: in.Keys, Rekeyed: in.Rekeyed})
}
