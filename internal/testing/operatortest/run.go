package operatortest

import (
	"testing"

	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
)

// Build compiles steps that have no mistakes.
func Build(t testing.TB, b *topology.Builder) *topology.Topology {
	t.Helper()
	built, err := b.Build()
	Must(t, err)
	return built
}

// Plan returns the steps as an app with the id "app" runs them.
func Plan(t testing.TB, b *topology.Builder) *plan.Plan {
	t.Helper()
	return (*plan.Graph)(Build(t, b)).Plan("app")
}

// Start runs the steps until the test ends.
func Start(t testing.TB, b *topology.Builder, config streamstest.Config) *streamstest.Driver {
	t.Helper()
	d, err := streamstest.New(Build(t, b), config)
	Must(t, err)
	t.Cleanup(func() { Must(t, d.Close()) })
	return d
}

// Strings returns a topic whose keys and values are strings.
func Strings(name string, opts ...topology.TopicOption) topology.Topic[string, string] {
	return topology.NewTopic(name, serde.String(), serde.String(), opts...)
}

// Numbers returns a topic with a number for each string.
func Numbers(name string) topology.Topic[string, int64] {
	return topology.NewTopic(name, serde.String(), serde.Int64())
}

// JSON returns a topic with a JSON value for each string.
func JSON[V any](name string) topology.Topic[string, V] {
	return topology.NewTopic(name, serde.String(), serde.JSON[V]())
}

// ByValue picks a record's value as its key, and none for the empty value.
func ByValue[K any](_ K, value string) (string, bool) { return value, value != "" }

// Concat joins two strings with a plus sign.
func Concat(_, left, right string) (string, error) { return left + "+" + right, nil }
