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

// Name the country of each visit, from a table that every instance holds whole.
func ExampleJoinGlobal() {
	countries := topology.NewTopic("countries", serde.String(), serde.String())
	visits := topology.NewTopic("visits", serde.String(), serde.String())
	named := topology.NewTopic("named-visits", serde.String(), serde.String())

	b := topology.New()
	kstream.To(kstream.JoinGlobal(kstream.From(b, visits), ktable.Global(b, countries),
		func(_, code string) (string, bool) { return code, true },
		func(_, _, country string) (string, error) { return country, nil }), named)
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
	streamstest.Send(d, countries, "NO", "Norway")
	streamstest.Send(d, visits, "ann", "NO")
	streamstest.Send(d, visits, "bob", "??")
	if err := d.Commit(); err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(streamstest.Table(d, named))
	// Output: map[ann:Norway] <nil>
}

// Write each line of a log to the topic of its service.
func ExampleRoute() {
	logOf := func(service string) topology.Topic[string, string] {
		return topology.NewTopic("log-"+service, serde.String(), serde.String())
	}

	b := topology.New()
	kstream.Route(kstream.From(b, logOf("all")), func(r topology.Record[string, string]) (topology.Topic[string, string], error) {
		return logOf(r.Key), nil
	})
	plan, err := b.Build()
	if err != nil {
		fmt.Println(err)
		return
	}

	d, err := streamstest.New(plan, streamstest.Config{TopicPartitions: map[string]int32{"log-mail": 1, "log-web": 6}})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer d.Close()
	streamstest.Send(d, logOf("all"), "mail", "sent")
	streamstest.Send(d, logOf("all"), "web", "served")
	if err := d.Commit(); err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(streamstest.Table(d, logOf("web")))
	// Output: map[web:served] <nil>
}
