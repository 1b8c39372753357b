package operator

import (
	"fmt"
	"reflect"
	"time"

	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
)

// An Extractor finds a record's event time. The zero Time keeps the one that it has.
type Extractor[K, V any] func(*Message[K, V]) (time.Time, error)

// A time outside these comes from a mistake, such as milliseconds read as seconds.
var (
	firstTime = time.Unix(0, 0)
	lastTime  = time.Date(10000, 1, 1, 0, 0, 0, -1, time.UTC)
)

func checkExtractor[K, V any](b *plan.Builder, n *plan.Node, topic plan.Topic[K, V]) {
	if extract, ok := topic.Time.(Extractor[K, V]); ok {
		b.Require(n, "the function of the topic's TimeFrom", extract != nil)
	} else if topic.Time != nil {
		b.Errorf(n, "the function of the topic's TimeFrom must take a topology.Record[%v, %v]", reflect.TypeFor[K](), reflect.TypeFor[V]())
	}
}

// timed returns decode, which fills in m, followed by the topic's extractor if it
// has one. The task needs a record's time before it takes the record, so both run
// ahead, and m waits. A record that fails then is given the earliest turn, and
// fails again in it, where the failure policy applies.
func timed[K, V any](scope *plan.Scope, topic plan.Topic[K, V], m *Message[K, V], decode func(*task.Record) error) func(*task.Record) error {
	extract := As[Extractor[K, V]](topic.Time)
	if extract == nil {
		return decode
	}
	read := func(r *task.Record) error {
		if err := decode(r); err != nil {
			return err
		}
		watch := WatchValue(scope, &m.Value)
		return watch.End(FromUser(extract.apply(m)))
	}
	var ahead bool
	scope.Task.Inputs.TimeBy(topic.Name, func(r *task.Record) int64 {
		ahead = task.Catch(func() error { return read(r) }) == nil
		if !ahead {
			return task.NoTime
		}
		if m.NullValue && m.Time == r.Time {
			return task.NoTime // a deletion that has kept Kafka's timestamp may be far from the other records' times
		}
		return m.Time
	})
	return func(r *task.Record) error {
		if ahead {
			return nil
		}
		return read(r)
	}
}

func (extract Extractor[K, V]) apply(m *Message[K, V]) error {
	at, err := extract(m)
	if err != nil {
		return fmt.Errorf("TimeFrom: %w", err)
	}
	if at.IsZero() {
		at = time.UnixMilli(m.Time)
	}
	if at.Before(firstTime) || at.After(lastTime) {
		return fmt.Errorf("TimeFrom: the record's time is %v, and must be in the years 1970 to 9999; check the unit of the time that the function reads", at.UTC())
	}
	m.Time = at.UnixMilli()
	return nil
}
