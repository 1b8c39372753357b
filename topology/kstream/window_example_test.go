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

// Count each page's views by the minute, and keep those that come too late.
func ExampleWindowBy() {
	minutes := topology.Tumbling(time.Minute)
	views := topology.NewTopic("views", serde.String(), serde.String())
	counts := topology.NewTopic("counts", topology.WindowedSerde(serde.String(), minutes), serde.Int64())
	late := topology.NewTopic("late-views", serde.String(), serde.String())

	b := topology.New()
	byMinute := kstream.WindowBy(kstream.GroupByKey(kstream.From(b, views), "by-page"), minutes,
		topology.Grace(10*time.Second), kstream.FinalResults())
	ktable.To(kstream.Count(byMinute, "views-per-minute"), counts)
	kstream.To(kstream.Late(byMinute), late)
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
	for _, second := range []int64{5, 65, 50, 70, 55} {
		streamstest.SendRecord(d, views, topology.Record[string, string]{Key: "home", Value: fmt.Sprint("at ", second), Time: time.Unix(second, 0)})
	}
	if err := d.Commit(); err != nil {
		fmt.Println(err)
		return
	}
	results, _ := streamstest.Read(d, counts)
	for _, r := range results {
		fmt.Println(r.Key.Key, r.Key.Start.Format(time.TimeOnly), r.Value)
	}
	fmt.Println(streamstest.Table(d, late))
	// Output:
	// home 00:00:00 2
	// map[home:at 55] <nil>
}

// Total what each customer spends in a visit.
func ExampleMergeSessions() {
	visits := topology.Sessions(30 * time.Minute)
	purchases := topology.NewTopic("purchases", serde.String(), serde.Int64())
	totals := topology.NewTopic("totals", topology.WindowedSerde(serde.String(), visits), serde.Int64())

	b := topology.New()
	byVisit := kstream.WindowBy(kstream.GroupByKey(kstream.From(b, purchases), "by-customer"), visits, topology.Grace(time.Hour))
	sum := func(_ topology.Windowed[string], a, b int64) (int64, error) { return a + b, nil }
	ktable.To(kstream.Aggregate(byVisit, "spent", serde.Int64(), func() int64 { return 0 }, sum, kstream.MergeSessions(sum)), totals)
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
	for _, minute := range []int64{0, 50, 25} {
		streamstest.SendRecord(d, purchases, topology.Record[string, int64]{Key: "ada", Value: 10, Time: time.Unix(60*minute, 0)})
	}
	if err := d.Commit(); err != nil {
		fmt.Println(err)
		return
	}
	results, _ := streamstest.Table(d, totals)
	for visit, total := range results {
		fmt.Println(visit.Key, visit.End.Sub(visit.Start), total)
	}
	// Output: ada 50m0s 30
}

// Keep one balance from two streams of different types.
func ExampleCogroup() {
	deposits := topology.NewTopic("deposits", serde.String(), serde.Int64())
	messages := topology.NewTopic("messages", serde.String(), serde.String())
	balances := topology.NewTopic("balances", serde.String(), serde.Int64())

	b := topology.New()
	credits := kstream.Contribute(kstream.GroupByKey(kstream.From(b, deposits), "deposits-by-user"),
		func(_ string, amount, balance int64) (int64, error) { return balance + amount, nil })
	charges := kstream.Contribute(kstream.GroupByKey(kstream.From(b, messages), "messages-by-user"),
		func(_, text string, balance int64) (int64, error) { return balance - int64(len(text)), nil })
	ktable.To(kstream.Cogroup(credits.And(charges), "balance", serde.Int64(), func() int64 { return 0 }), balances)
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
	streamstest.Send(d, deposits, "ada", 100)
	streamstest.Send(d, messages, "ada", "hello")
	if err := d.Commit(); err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(streamstest.Table(d, balances))
	// Output: map[ada:95] <nil>
}
