package kstream_test

import (
	"fmt"
	"time"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
)

// Merge two topics, in the order of the times that their records hold.
func ExampleMerge() {
	type Order struct{ Placed time.Time }
	placed := topology.TimeFrom(func(r topology.Record[string, Order]) (time.Time, error) { return r.Value.Placed, nil })
	web := topology.NewTopic("web-orders", serde.String(), serde.JSON[Order](), placed)
	shop := topology.NewTopic("shop-orders", serde.String(), serde.JSON[Order](), placed)
	orders := topology.NewTopic("orders", serde.String(), serde.JSON[Order]())

	b := topology.New()
	kstream.To(kstream.Merge(kstream.From(b, web), kstream.From(b, shop)), orders)
	plan, err := b.Build()
	if err != nil {
		fmt.Println(err)
		return
	}

	d, err := streamstest.New(plan, streamstest.Config{Partitions: 1})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer d.Close()
	streamstest.Send(d, web, "ann", Order{time.Date(2026, 5, 1, 12, 0, 0, 0, time.UTC)})
	streamstest.Send(d, shop, "bob", Order{time.Date(2026, 5, 1, 9, 0, 0, 0, time.UTC)})
	if err := d.Commit(); err != nil {
		fmt.Println(err)
		return
	}
	records, _ := streamstest.Read(d, orders)
	for _, r := range records {
		fmt.Println(r.Key, r.Time.UTC().Format(time.Kitchen))
	}
	// Output:
	// bob 9:00AM
	// ann 12:00PM
}
