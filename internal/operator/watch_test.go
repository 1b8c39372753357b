package operator_test

import (
	"math"
	"slices"
	"testing"

	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

type order struct {
	Lines []int
	Tags  map[string]any
	Note  *string
	Score float64
	Self  *order `json:"-"`
	cache *int
}

var orders = operatortest.JSON[order]("orders")

func commitOrder(t *testing.T, b *topology.Builder) (*streamstest.Driver, error) {
	d := operatortest.Start(t, b, streamstest.Config{})
	streamstest.Send(d, orders, "k", order{Lines: []int{2, 1}, Tags: map[string]any{"a": []any{"x"}, "b": 1}, Note: new("note")})
	return d, d.Commit()
}

func TestDriverStopsAtAFunctionThatChangesItsArgument(t *testing.T) {
	steps := map[string]func(*topology.Builder, func(order) string){
		"Filter at watch_test.go:": func(b *topology.Builder, f func(order) string) {
			s := kstream.Filter(kstream.From(b, orders), func(_ string, o order) bool { return f(o) == "" })
			kstream.MapValues(s, func(string, order) (int, error) { return 0, nil })
		},
		`Aggregate "all"`: func(b *topology.Builder, f func(order) string) {
			kstream.Aggregate(kstream.GroupByKey(kstream.From(b, orders), "by-key"), "all", serde.String(), func() string { return "" },
				func(_ string, o order, _ string) (string, error) { return f(o), nil })
		},
		"MapValues at watch_test.go:": func(b *topology.Builder, f func(order) string) {
			ktable.To(ktable.MapValues(ktable.From(b, orders), func(_ string, o order) (string, error) { return f(o), nil }), outTopic)
		},
		`GroupBy "groups"`: func(b *topology.Builder, f func(order) string) {
			ktable.GroupBy(ktable.From(b, orders), "groups", serde.String(), func(_ string, o order) (string, bool) { return f(o), false })
		},
		"LeftJoin at watch_test.go:": func(b *topology.Builder, f func(order) string) {
			ktable.To(ktable.LeftJoin(ktable.From(b, orders), ktable.From(b, inTopic), func(_ string, o order, _ string, _ bool) (string, error) { return f(o), nil }), outTopic)
		},
		"OuterJoin at watch_test.go:": func(b *topology.Builder, f func(order) string) {
			ktable.To(ktable.OuterJoin(ktable.From(b, inTopic), ktable.From(b, orders), func(_, _ string, _ bool, o order, _ bool) (string, error) { return f(o), nil }), outTopic)
		},
	}
	for how, change := range map[string]func(order){
		"sorts a slice":     func(o order) { slices.Sort(o.Lines) },
		"adds to a map":     func(o order) { o.Tags["c"] = nil },
		"edits deep within": func(o order) { o.Tags["a"].([]any)[0] = "y" },
		"writes a pointee":  func(o order) { *o.Note = "" },
	} {
		for step, declare := range steps {
			t.Run(step+" "+how, func(t *testing.T) {
				b := topology.New()
				declare(b, func(o order) string {
					change(o)
					return ""
				})
				_, err := commitOrder(t, b)
				operatortest.WantError(t, err, step, "changed a value that it was given", "change a copy")
			})
		}
	}
}

func TestCyclesNaNsCachesAndCopiesAreNotTakenForChanges(t *testing.T) {
	b := topology.New()
	odd := ktable.MapValues(ktable.From(b, orders), func(_ string, o order) (*order, error) {
		o.Score, o.Self, o.cache = math.NaN(), &o, new(0)
		return &o, nil
	})
	ktable.To(ktable.MapValues(odd, func(_ string, o *order) (string, error) {
		*o.cache++
		return *o.Note, nil
	}), outTopic)
	d, err := commitOrder(t, b)
	operatortest.Must(t, err)
	operatortest.WantWrites(t, d, outTopic, "k=note")
}
