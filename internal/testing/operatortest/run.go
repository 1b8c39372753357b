package operatortest

import (
	"testing"

	"github.com/weirstreams/weir/internal/plan"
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
