package kstream_test

import (
	"fmt"
	"time"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

// Say of each order whether it was paid within an hour.
func ExampleLeftJoin() {
	orders := topology.NewTopic("orders", serde.String(), serde.String())
	payments := topology.NewTopic("payments", serde.String(), serde.String())
	outcomes := topology.NewTopic("outcomes", serde.String(), serde.String())

	b := topology.New()
	kstream.To(kstream.LeftJoin(kstream.From(b, orders), kstream.From(b, payments), "paid", kstream.JoinWindow{After: time.Hour},
		func(_, item, method string, paid bool) (string, error) {
			if !paid {
				return item + " unpaid", nil
			}
			return item + " by " + method, nil
		}, topology.AdvanceWhenIdle(time.Minute), topology.Grace(0)), outcomes)
	plan, err := b.Build()
	if err != nil {
		fmt.Println(err)
		return
	}

	d, err := streamstest.New(plan, streamstest.Config{})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer d.Close()
	streamstest.Send(d, orders, "o1", "tea")
	streamstest.Send(d, orders, "o2", "cake")
	streamstest.Send(d, payments, "o1", "card")
	if err := d.AdvanceWallClock(2 * time.Hour); err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(streamstest.Table(d, outcomes))
	// Output: map[o1:tea by card o2:cake unpaid] <nil>
}

// Price each sale as of its own time, though it arrives after the price has changed.
func ExampleJoinTable() {
	sales := topology.NewTopic("sales", serde.String(), serde.Int64())
	prices := topology.NewTopic("prices", serde.String(), serde.Int64())
	amounts := topology.NewTopic("amounts", serde.String(), serde.Int64())

	b := topology.New()
	kstream.To(kstream.JoinTable(kstream.From(b, sales), ktable.From(b, prices, topology.Versioned(24*time.Hour)), "priced",
		func(_ string, quantity, price int64) (int64, error) { return quantity * price, nil }), amounts)
	plan, err := b.Build()
	if err != nil {
		fmt.Println(err)
		return
	}

	d, err := streamstest.New(plan, streamstest.Config{})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer d.Close()
	tea := func(n int64, hour int) topology.Record[string, int64] {
		return topology.Record[string, int64]{Key: "tea", Value: n, Time: time.Date(2026, 1, 1, hour, 0, 0, 0, time.UTC)}
	}
	streamstest.SendRecord(d, prices, tea(5, 8))
	streamstest.SendRecord(d, prices, tea(7, 12))
	if err := d.Commit(); err != nil {
		fmt.Println(err)
		return
	}
	streamstest.SendRecord(d, sales, tea(2, 9))
	if err := d.Commit(); err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(streamstest.Table(d, amounts))
	// Output: map[tea:10] <nil>
}
