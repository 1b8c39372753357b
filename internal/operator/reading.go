package operator

import (
	"bytes"
	"reflect"

	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/state"
)

// A layout takes a row's encoded value, or nil, out of what is stored for it.
type layout func(stored []byte) (value []byte, time int64, err error)

// NewReading describes a table whose rows load finds.
func NewReading[K, V any](values serde.Serde[V], load func(*state.Snapshot, []byte, int) ([]byte, int64, error)) *plan.Reading {
	return &plan.Reading{KeyType: reflect.TypeFor[K](), ValueType: reflect.TypeFor[V](), Values: values, Load: load}
}

// ReadStamped describes a table that stores each value after its stamp.
func ReadStamped[K, V any](values serde.Serde[V]) *plan.Reading {
	return NewReading[K](values, layout(stampedValue).load)
}

// ReadChanges describes a table that stores what CutChange reads.
func ReadChanges[K, V any](values serde.Serde[V]) *plan.Reading {
	return NewReading[K](values, layout(latestVersion).load)
}

// ReadAggregate describes the table of an Aggregate or a WindowTable.
func ReadAggregate[K, A any](values serde.Serde[A]) *plan.Reading {
	return NewReading[K](values, layout(accumulatedValue).load)
}

func (cut layout) load(p *state.Snapshot, key []byte, _ int) (value []byte, time int64, err error) {
	stored, err := p.Get(key)
	if stored == nil || err != nil {
		return nil, 0, err
	}
	value, time, err = cut(stored)
	return bytes.Clone(value), time, err
}

func stampedValue(stored []byte) (value []byte, time int64, err error) {
	time, value, err = CutStamp(stored)
	return value, time, err
}

func accumulatedValue(stored []byte) (value []byte, time int64, err error) {
	if time, stored, err = CutStamp(stored); err == nil {
		_, value, err = CutVarint(stored)
	}
	return value, time, err
}

func latestVersion(stored []byte) (value []byte, time int64, err error) {
	time, value, err = CutChange(stored)
	return value, time, err
}
