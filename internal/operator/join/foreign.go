package join

import (
	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/serde"
)

// A Match is what a foreign-key join's function is given. Its fields are exported
// for the read-only watch.
type Match[L, R any] struct {
	Left     L
	Right    R
	HasRight bool
}

// An outbox is a step's way into the channel that follows it.
type outbox[K any] struct {
	task.Shuffle
	keys     *operator.Codec[K] // as the readers of the channel know them
	keyCheck *task.KeyCheck
}

// Channel makes n a repartition of rows that its parent, which provides an outbox,
// writes itself. In each row, Key is the key that it is for and Member the key that
// it is from.
func Channel[K any](n, parent *plan.Node, keys serde.Serde[K]) *plan.Node {
	n.Kind, n.Channel, n.Parents, n.Keys = plan.Shuffle, true, []*plan.Node{parent}, keys
	n.Send = func(scope *plan.Scope) error {
		out, _ := scope.Parent(0).(*outbox[K])
		*out = outbox[K]{scope.Task.Outputs.Shuffle(scope.Topic()), operator.Keys[K](scope), scope.KeyCheck()}
		return nil
	}
	n.Wire = func(s *plan.Scope) error { return operator.WireRows(s, whyEveryResponse, true) }
	return n
}

const whyEveryResponse = "a row of the foreign-key join would wait for its partner for good; fix the cause and start again"

// WireSubscriber sets up the step that stands in for the left half, upstream of its subscriptions.
func WireSubscriber[F any](scope *plan.Scope) error {
	scope.Provide(&outbox[F]{})
	return nil
}
