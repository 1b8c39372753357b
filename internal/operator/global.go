package operator

import (
	"fmt"

	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
)

// Global declares a table of which every instance keeps a whole copy.
func Global[K, V any](b *plan.Builder, topic plan.Topic[K, V]) plan.Edge[K, V] {
	n := b.Add(&plan.Node{Op: "Global", Name: topic.Name, Kind: plan.Global, Keys: topic.Keys})
	n.Reading = NewReading[K](topic.Values, layout(task.GlobalValue).load)
	b.ClaimGlobal(n)
	checkTopic(b, n, topic)
	n.Identify = identifier(topic)
	return plan.Edge[K, V]{Builder: b, Node: n, Keys: topic.Keys, Values: topic.Values}
}

// A GlobalTable is one step's view of a global table.
type GlobalTable[K, V any] struct {
	topic  string
	keys   *Codec[K]
	values *Codec[V]
	reader *task.GlobalReader
}

// OpenGlobal returns the step's view of the table that Global declared.
func OpenGlobal[K, V any](scope *plan.Scope, table plan.Edge[K, V]) *GlobalTable[K, V] {
	topic := table.Node.Name
	g := &GlobalTable[K, V]{topic, canonicalKeys(scope, table.Keys, topic), topicValues(scope, table.Values, topic), scope.Task.Globals[topic]}
	// Values are stored as they were written, so a bad one fails only the records
	// that look it up, and only until its row is written again. Those may have had
	// effects by then, which the policy for undecodable records does not undo.
	g.values.fault = task.UserError
	return g
}

// Lookup returns the value that the table has for a key, if any.
func (g *GlobalTable[K, V]) Lookup(key K) (value V, found bool, err error) {
	id, err := g.keys.Encode(key)
	if err != nil {
		return value, false, err
	}
	row, err := g.reader.Lookup(id)
	if row.Value == nil || err != nil {
		return value, false, err
	}
	if value, err = g.values.Decode(row.Value); err != nil {
		err = fmt.Errorf("the global table's row, from topic %q partition %d offset %d: %w; write that row again", g.topic, row.Partition, row.Offset, err)
	}
	return value, err == nil, err
}
