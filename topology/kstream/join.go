package kstream

import (
	"fmt"
	"time"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/operator/join"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/topology"
)

// A JoinWindow says how far before or after a left record a right one may be, for
// the two to pair. Both ends count.
type JoinWindow struct{ Before, After time.Duration }

// Within pairs records that are at most d apart, in either order.
func Within(d time.Duration) JoinWindow { return JoinWindow{Before: d, After: d} }

// Join gives a result for each pair of records that have the same key and lie
// within the window. It has the later of their times, and the headers of the one
// that arrived last. A record whose key or value is null is dropped and counted.
// A stream may be joined to itself, and each record then pairs with itself too.
//
// Records are kept in a store with the given name, until the watermark and their own side
// are past them by more than the whole window and the [topology.Grace], which the join must
// be given. It also takes [topology.MaxTimeJump] and [topology.AdvanceWhenIdle].
//
// A side whose keys a step has changed goes through an internal topic, named with
// "-left" or "-right", and weir then repartitions the other side too. Otherwise
// the topics must be co-partitioned. Each record is checked, and one that the
// join would miss stops the app.
func Join[K, L, R, V any](left topology.Stream[K, L], right topology.Stream[K, R], name string, window JoinWindow,
	f func(key K, left L, right R) (V, error), opts ...topology.Option,
) topology.Stream[K, V] {
	return joinStreams(left, right, pairing{"Join", false, false}, name, window, f != nil, opts,
		func(key K, l L, _ bool, r R, _ bool) (V, error) { return f(key, l, r) })
}

// LeftJoin is [Join] with a result as well for each left record that finds no
// partner, for which f gets the zero value and false. That comes once the watermark
// is past the record's window and the grace; or at once, if the record's key is
// null or that time had come when it arrived.
func LeftJoin[K, L, R, V any](left topology.Stream[K, L], right topology.Stream[K, R], name string, window JoinWindow,
	f func(key K, left L, right R, hasRight bool) (V, error), opts ...topology.Option,
) topology.Stream[K, V] {
	return joinStreams(left, right, pairing{"LeftJoin", true, false}, name, window, f != nil, opts,
		func(key K, l L, _ bool, r R, hasRight bool) (V, error) { return f(key, l, r, hasRight) })
}

// OuterJoin is [LeftJoin] for the records of both sides.
func OuterJoin[K, L, R, V any](left topology.Stream[K, L], right topology.Stream[K, R], name string, window JoinWindow,
	f func(key K, left L, hasLeft bool, right R, hasRight bool) (V, error), opts ...topology.Option,
) topology.Stream[K, V] {
	return joinStreams(left, right, pairing{"OuterJoin", true, true}, name, window, f != nil, opts, f)
}

// A pairing says which sides' records give a result without a partner.
type pairing struct {
	op                    string
	leftAlone, rightAlone bool
}

// longestWait returns how long after a record's time a partner may keep it from giving a result alone.
func (p pairing) longestWait(before, after int64) int64 {
	if p.rightAlone {
		return max(before, after)
	}
	return after
}

func joinStreams[K, L, R, V any](leftStream topology.Stream[K, L], rightStream topology.Stream[K, R], kind pairing, name string,
	window JoinWindow, hasFunc bool, opts []topology.Option, f func(K, L, bool, R, bool) (V, error),
) topology.Stream[K, V] {
	left, right := edge(leftStream), edge(rightStream)
	if left.Keys == nil {
		left.Keys = right.Keys
	} else if right.Keys == nil {
		right.Keys = left.Keys
	}
	n := &plan.Node{Op: kind.op, Name: name, Stores: true, StoresKeys: true, Defers: true, EveryUpdate: true, Picks: true}
	self, leftMoves, rightMoves := left.Node == right.Node, left.Rekeyed, right.Rekeyed
	left = placeSide(left, kind.op, name+"-left")
	if self {
		right.Node = left.Node
	} else {
		right = placeSide(right, kind.op, name+"-right")
	}
	b := declareJoin(n, left, right, hasFunc)
	if !leftMoves && left.Values == nil || !rightMoves && right.Values == nil {
		b.Errorf(n, "the values of a side have no serde; wrap that input in kstream.WithValueSerde")
	}
	before, after := operator.Millis(b, n, "the window's Before", window.Before, 0), operator.Millis(b, n, "the window's After", window.After, 0)
	options := plan.Options(b, n, opts, operator.Grace, operator.MaxTimeJump, operator.AdvanceWhenIdle)
	operator.RequireGrace(b, n, options)
	timing := operator.TimingOf(b, n, options)
	n.Settings = fmt.Sprintf("%d ms before, %d ms after", before, after)
	var how plan.Time
	if kind.leftAlone {
		how.Hold = plan.HoldFor(kind.longestWait(before, after) + timing.Grace)
	}
	n.Time = timing.Declare(how)
	n.Wire = func(s *plan.Scope) error {
		return join.WireStreams(s, left.Values, right.Values, join.Streams{Before: before, After: after, LeftAlone: kind.leftAlone, RightAlone: kind.rightAlone}, f)
	}
	return stream(plan.Edge[K, V]{Builder: b, Node: n, Keys: left.Keys})
}

func placeSide[K, V any](side plan.Edge[K, V], op, name string) plan.Edge[K, V] {
	if side.Rekeyed {
		side = repartition(side, op, name)
		side.Builder.Claim(side.Node)
	}
	return side
}
