package ktable_test

import (
	"testing"

	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/ktable"
)

type share struct {
	Group  string
	Amount int64
}

func sumByGroup(shares topology.Table[string, share]) topology.Table[string, int64] {
	grouped := ktable.GroupBy(shares, "by-group", serde.String(), func(_ string, s share) (string, bool) { return s.Group, true })
	return ktable.Aggregate(grouped, "sum", serde.Int64(), func() int64 { return 0 },
		func(_ string, s share, sum int64) (int64, error) { return sum + s.Amount, nil },
		func(_ string, s share, sum int64) (int64, error) { return sum - s.Amount, nil })
}

func TestEditWithinAGroupNeverShowsTheSumWithoutTheRow(t *testing.T) {
	for name, opts := range map[string][]topology.Option{"once per commit": nil, "every update": {ktable.EveryUpdate()}} {
		t.Run(name, func(t *testing.T) {
			b, shares, sums := topology.New(), operatortest.JSON[share]("shares"), operatortest.Numbers("sums")
			ktable.To(sumByGroup(ktable.From(b, shares)), sums, opts...)
			d := operatortest.Start(t, b, streamstest.Config{})

			streamstest.Send(d, shares, "a", share{"g", 1})
			streamstest.Send(d, shares, "b", share{"g", 2})
			written := operatortest.Records(t, d, sums)
			operatortest.WantEqual(t, written[len(written)-1].Value, 3)
			streamstest.Send(d, shares, "a", share{"g", 8})
			operatortest.WantWrites(t, d, sums, "g=10")
		})
	}
}

func TestJoinedRowIsRetractedAtThePriceThatItWasAddedAt(t *testing.T) {
	b, lines, prices, totals := topology.New(), operatortest.Numbers("lines"), operatortest.Numbers("prices"), operatortest.Numbers("totals")
	costs := ktable.Join(ktable.From(b, lines), ktable.From(b, prices), func(_ string, quantity, price int64) (share, error) {
		return share{"order", quantity * price}, nil
	})
	ktable.To(sumByGroup(ktable.WithValueSerde(costs, serde.JSON[share]())), totals)
	d := operatortest.Start(t, b, streamstest.Config{})

	streamstest.Send(d, lines, "item", 2)
	streamstest.Send(d, prices, "item", 5)
	operatortest.WantWrites(t, d, totals, "order=10")
	streamstest.Send(d, prices, "item", 7)
	streamstest.Send(d, lines, "item", 3)
	operatortest.WantWrites(t, d, totals, "order=21")
}

func startCounting(t *testing.T) (d *streamstest.Driver, counts topology.Topic[string, int64]) {
	b, counts := topology.New(), operatortest.Numbers("counts")
	ktable.To(ktable.Count(byParent(b), "count"), counts)
	return operatortest.Start(t, b, streamstest.Config{}), counts
}

func TestGroupThatLosesItsLastRowIsDeleted(t *testing.T) {
	d, counts := startCounting(t)
	streamstest.Send(d, children, "c1", "P")
	operatortest.WantWrites(t, d, counts, "P=1")
	streamstest.Delete(d, children, "c1")
	operatortest.WantWrites(t, d, counts, "P=∅")
}

func TestGroupThatComesAndGoesWithinACommitIsNeverWritten(t *testing.T) {
	d, counts := startCounting(t)
	streamstest.Send(d, children, "c1", "P")
	streamstest.Send(d, children, "c1", "Q")
	operatortest.WantWrites(t, d, counts, "Q=1")
}
