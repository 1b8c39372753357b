package plan

import (
	"errors"
	"reflect"

	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/state"
)

// A Reading says how a query finds a table's rows in its step's store.
type Reading struct {
	KeyType, ValueType reflect.Type

	// Values is the serde.Serde that decodes what Load gives.
	Values any

	// Windows is the operator.Windowing of an aggregate over windows.
	Windows any

	// OwnKeys is the serde.Serde of a processor's store, whose canonical bytes are the
	// store's ids. The processor chooses those keys, so any partition may have any.
	OwnKeys any

	// Grouped says that a row is made of all that is stored under its operator.GroupKey.
	// Otherwise it is under its operator.RowKey.
	Grouped bool

	// Load returns the row that lies under such a key. Its value is the caller's to
	// keep, and nil if there is no row. A group past large bytes gives ErrLargeGroup.
	Load func(p *state.Snapshot, key []byte, large int) (value []byte, time int64, err error)

	// Items, if it is Grouped, visits the encoded values under such a key.
	Items func(p *state.Snapshot, key []byte, visit func(item []byte) error) error
}

// ErrLargeGroup says to read a group through its Items.
var ErrLargeGroup = errors.New("the group is too large to load at once")

// A Table is a stored table, as a query needs to know it.
type Table struct {
	*Reading
	Name, Store string
	Topic       string // that its values' serde is bound to
	Global      bool

	// Keys is the serde.Serde that identifies its keys, to be bound to KeyTopic.
	Keys     any
	KeyTopic string
	Encoding Encoding

	Place Place // unless it is Global
}

// A Place says in which partition a table has a key.
type Place struct {
	Entry string // the topic that brings the key, and whose partitions the table has
	Wraps int    // how many windows have been added to the key since

	By     task.Partitioner
	Part   func(canonical []byte) []byte // as in a task.Placement
	Header []byte                        // that By is given before the canonical bytes
	Opaque bool                          // By is given the key as a producer wrote it
	// Group, if set, says that it is up to a producer. What the records of that co-partition group
	// have shown then takes the place of By and Header.
	Group string

	// Anywhere says that nothing places the keys, and equal keys in two partitions
	// are two rows. Entry is then the changelog, and nothing else is set.
	Anywhere bool
}
