package ktable_test

import (
	"testing"

	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/ktable"
)

// A child's value is the key of its parent.
var children = operatortest.Strings("children")

func byParent(b *topology.Builder) ktable.Grouped[string, string] {
	return ktable.GroupBy(ktable.From(b, children), "by-parent", serde.String(), operatortest.ByValue)
}

func TestRowLeavesTheGroupThatAnEarlierReleaseSentItTo(t *testing.T) {
	lists := operatortest.JSON[[]string]("lists")
	release := func(parent string) *topology.Builder {
		b := topology.New()
		grouped := ktable.GroupBy(ktable.From(b, children), "by-parent", serde.String(), func(_, _ string) (string, bool) { return parent, true })
		ktable.To(ktable.Collect(grouped, "lists"), lists)
		return b
	}
	d := operatortest.Start(t, release("P1"), streamstest.Config{})
	streamstest.Send(d, children, "c1", "old")
	operatortest.WantWrites(t, d, lists, "P1=[old]")

	operatortest.Must(t, d.Restart(operatortest.Build(t, release("P2"))))
	streamstest.Send(d, children, "c1", "new")
	operatortest.WantWrites(t, d, lists, "P1=∅", "P2=[new]")
}

func TestMovedChildLeavesItsOldParent(t *testing.T) {
	d, counts := startCounting(t)
	streamstest.Send(d, children, "c1", "P")
	streamstest.Send(d, children, "c2", "P")
	operatortest.WantWrites(t, d, counts, "P=2")
	streamstest.Send(d, children, "c1", "Q")
	operatortest.WantWrites(t, d, counts, "P=1", "Q=1")
}

func TestRowThatPicksNoGroupLeavesTheOneItWasIn(t *testing.T) {
	d, counts := startCounting(t)
	streamstest.Send(d, children, "c1", "P")
	streamstest.Send(d, children, "orphan", "")
	operatortest.WantWrites(t, d, counts, "P=1")
	streamstest.Send(d, children, "c1", "")
	operatortest.WantWrites(t, d, counts, "P=∅")
}

func TestDeletingAnUnknownRowChangesNoGroup(t *testing.T) {
	d, counts := startCounting(t)
	streamstest.Delete(d, children, "c1")
	operatortest.WantWrites(t, d, counts)
}
