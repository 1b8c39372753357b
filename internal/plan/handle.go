package plan

import (
	"slices"

	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/serde"
)

// Opaque lets a public type hold what only weir's own packages can reach.
type Opaque[T any] struct{ hidden T }

// Hide wraps a value for a user to hold.
func Hide[T any](v T) Opaque[T] { return Opaque[T]{v} }

// Reveal returns what Hide wrapped.
func (o Opaque[T]) Reveal() T { return o.hidden }

// An Edge is what a stream or table handle holds: the node that gives the
// records, and what is known of them. A serde is nil where none is known.
type Edge[K, V any] struct {
	Builder *Builder
	Node    *Node
	Keys    serde.Serde[K]
	Values  serde.Serde[V]
	Rekeyed bool // the records may no longer be in their keys' partitions
}

// Then declares n as a step that takes the edge's records.
func (e Edge[K, V]) Then(n *Node) *Node {
	n.Parents, n.takes = slices.Insert(n.Parents, 0, e.Node), EncodingOf(e.Values)
	return e.Builder.Add(n)
}

// At returns the edge as it leaves a node that changes neither type.
func (e Edge[K, V]) At(n *Node) Edge[K, V] {
	e.Node = n
	return e
}

// RequireValues reports that n must encode values for which there is no serde.
func (e Edge[K, V]) RequireValues(n *Node, pkg string) {
	if e.Values == nil {
		e.Builder.Errorf(n, "its values have no serde; wrap its input in %s.WithValueSerde", pkg)
	}
}

// A Topic is what a topic handle holds.
type Topic[K, V any] struct {
	Name        string
	Keys        serde.Serde[K]
	Values      serde.Serde[V]
	Partitioner task.Partitioner

	// Time is the operator.Extractor of its records' times, if it has one. Build checks
	// that its types are the topic's.
	Time any
}

// An Option is a setting for a step, known by the function that made it.
type Option struct {
	Name  string
	Value any
}

// The options that nearly every step takes.
const (
	RevisionOption = "Revision"
	FromNowOption  = "FromNow"
)

// Options returns the values of the options given to n, by name, and reports
// those that it does not take.
func Options[O ~struct{ hidden Option }](b *Builder, n *Node, given []O, taken ...string) map[string]any {
	values := map[string]any{}
	for _, handle := range given {
		switch o := Opaque[Option](handle).hidden; {
		case slices.Contains(taken, o.Name):
			values[o.Name] = o.Value
		case o.Name == RevisionOption && n.Kind != Global:
			n.Revision, _ = o.Value.(int)
		case o.Name == FromNowOption && n.Kind != Global && n.Kind != Source:
			n.FromNow = true
		case o.Name != "":
			b.Errorf(n, "it does not take the option %s", o.Name)
		}
	}
	return values
}
