package ktable_test

import (
	"testing"

	"github.com/weirstreams/weir/internal/flow/flowtest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/ktable"
)

// A child's value is the key of its parent.
var children = flowtest.Strings("children")

func byParent(b *topology.Builder) ktable.Grouped[string, string] {
	return ktable.GroupBy(ktable.From(b, children), "by-parent", serde.String(), flowtest.ByValue)
}

func TestRowLeavesTheGroupThatAnEarlierReleaseSentItTo(t *testing.T) {
	lists := flowtest.JSON[[]string]("lists")
	release := func(parent string) *topology.Builder {
		b := topology.New()
		grouped := ktable.GroupBy(ktable.From(b, children), "by-parent", serde.String(), func(_, _ string) (string, bool) { return parent, true })
		ktable.To(ktable.Collect(grouped, "lists"), lists)
		return b
	}
	d := flowtest.Start(t, release("P1"), streamstest.Config{})
	streamstest.Send(d, children, "c1", "old")
	flowtest.WantWrites(t, d, lists, "P1=[old]")

	flowtest.Must(t, d.Restart(flowtest.Build(t, release("P2"))))
	streamstest.Send(d, children, "c1", "new")
	flowtest.WantWrites(t, d, lists, "P1=∅", "P2=[new]")
}

func TestMovedChildLeavesItsOldParent(t *testing.T) {
	d, counts := startCounting(t)
	streamstest.Send(d, children, "c1", "P")
	streamstest.Send(d, children, "c2", "P")
	flowtest.WantWrites(t, d, counts, "P=2")
	streamstest.Send(d, children, "c1", "Q")
	flowtest.WantWrites(t, d, counts, "P=1", "Q=1")
}

func TestRowThatPicksNoGroupLeavesTheOneItWasIn(t *testing.T) {
	d, counts := startCounting(t)
	streamstest.Send(d, children, "c1", "P")
	streamstest.Send(d, children, "orphan", "")
	flowtest.WantWrites(t, d, counts, "P=1")
	streamstest.Send(d, children, "c1", "")
	flowtest.WantWrites(t, d, counts, "P=∅")
}

func TestDeletingAnUnknownRowChangesNoGroup(t *testing.T) {
	d, counts := startCounting(t)
	streamstest.Delete(d, children, "c1")
	flowtest.WantWrites(t, d, counts)
}
