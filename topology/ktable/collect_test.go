package ktable_test

import (
	"strconv"
	"testing"

	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/ktable"
)

func startFamilies(t *testing.T, opts ...topology.Option) (d *streamstest.Driver, parents, sizes topology.Topic[string, int64]) {
	b, parents, sizes := topology.New(), operatortest.Numbers("parents"), operatortest.Numbers("sizes")
	ktable.To(ktable.LeftJoin(ktable.From(b, parents), ktable.Collect(byParent(b), "children-of"),
		func(_ string, _ int64, list []string, _ bool) (int64, error) { return int64(len(list)), nil }), sizes, opts...)
	return operatortest.Start(t, b, streamstest.Config{}), parents, sizes
}

func TestParentThatGainsAThousandChildrenIsWrittenOnce(t *testing.T) {
	d, parents, sizes := startFamilies(t)
	streamstest.Send(d, parents, "P", 0)
	for i := range 1000 {
		streamstest.Send(d, children, strconv.Itoa(i), "P")
	}
	operatortest.WantWrites(t, d, sizes, "P=1000")
}

func TestEveryUpdateWritesAParentForEachChild(t *testing.T) {
	d, parents, sizes := startFamilies(t, ktable.EveryUpdate())
	streamstest.Send(d, parents, "P", 0)
	for i := range 3 {
		streamstest.Send(d, children, strconv.Itoa(i), "P")
	}
	operatortest.WantWrites(t, d, sizes, "P=0", "P=1", "P=2", "P=3")
}

func TestChildrenWaitForTheirParent(t *testing.T) {
	d, parents, sizes := startFamilies(t)
	streamstest.Send(d, children, "c1", "P")
	operatortest.WantWrites(t, d, sizes)
	streamstest.Send(d, parents, "P", 0)
	operatortest.WantWrites(t, d, sizes, "P=1")
}

func TestGroupWithTheEmptyKeyIsCollected(t *testing.T) {
	b, lists := topology.New(), operatortest.JSON[[]string]("lists")
	all := ktable.GroupBy(ktable.From(b, children), "all", serde.String(), func(_, _ string) (string, bool) { return "", true })
	ktable.To(ktable.Collect(all, "lists"), lists)
	d := operatortest.Start(t, b, streamstest.Config{})
	streamstest.Send(d, children, "c1", "x")
	operatortest.WantWrites(t, d, lists, "=[x]")
}

func TestOrderBySortsAListAndLeavesTiesInKeyOrder(t *testing.T) {
	b, lists := topology.New(), operatortest.JSON[[]string]("lists")
	all := ktable.GroupBy(ktable.From(b, children), "all", serde.String(), func(_, _ string) (string, bool) { return "P", true })
	ktable.To(ktable.Collect(all, "lists", ktable.OrderBy(func(a, b string) int { return len(a) - len(b) })), lists)
	d := operatortest.Start(t, b, streamstest.Config{})
	streamstest.Send(d, children, "c3", "x")
	streamstest.Send(d, children, "c2", "y")
	streamstest.Send(d, children, "c1", "long")
	operatortest.WantWrites(t, d, lists, "P=[y x long]")
}

func TestJoinersMayAppendToASharedList(t *testing.T) {
	b, out := topology.New(), operatortest.Strings("out")
	lists := ktable.Collect(byParent(b), "lists")
	with := func(last string) topology.Table[string, []string] {
		return ktable.MapValues(lists, func(_ string, list []string) ([]string, error) { return append(list, last), nil })
	}
	ktable.To(ktable.Join(with("left"), with("right"), func(_ string, l, r []string) (string, error) { return l[5] + "+" + r[5], nil }), out)
	d := operatortest.Start(t, b, streamstest.Config{})
	for i := range 5 {
		streamstest.Send(d, children, strconv.Itoa(i), "P")
	}
	operatortest.WantWrites(t, d, out, "P=left+right")
}
