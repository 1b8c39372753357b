package kstream_test

import (
	"fmt"
	"log"
	"time"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

// Count the visits to two sites in overlapping minutes. Each value is its own time.
func ExampleMergeInPlace() {
	seconds := topology.TimeFrom(func(r topology.Record[string, int64]) (time.Time, error) { return time.Unix(r.Value, 0), nil })
	web := topology.NewTopic("web", serde.String(), serde.Int64(), seconds)
	app := topology.NewTopic("app", serde.String(), serde.Int64(), seconds)

	b := topology.New()
	visits := kstream.GroupByKey(kstream.MergeInPlace(kstream.From(b, web), kstream.From(b, app)), "by-page")
	minutes := kstream.WindowBy(visits, topology.Hopping(time.Minute, 30*time.Second), topology.Grace(0), kstream.FinalResults())
	kstream.ForEach(ktable.ToStream(kstream.Count(minutes, "visits")), func(w topology.Windowed[string], n int64) error {
		_, err := fmt.Println(w.Key, w.Start.Format(time.TimeOnly), n)
		return err
	})
	plan, err := b.Build()
	if err != nil {
		log.Fatal(err)
	}

	d, err := streamstest.New(plan, streamstest.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer d.Close()
	streamstest.Send(d, web, "home", 10)
	streamstest.Send(d, app, "home", 40)
	fmt.Println(d.AdvanceStreamTime(time.Unix(600, 0)))
	// Output:
	// home 00:00:00 2
	// home 00:00:30 1
	// <nil>
}

// Report the logins that came too late for any sliding window.
func ExampleLate() {
	logins := topology.NewTopic("logins", serde.String(), serde.String())

	b := topology.New()
	recent := kstream.WindowBy(kstream.GroupByKey(kstream.From(b, logins), "by-user"), topology.Sliding(time.Minute), topology.Grace(0))
	kstream.Count(recent, "recent-logins")
	kstream.ForEach(kstream.Late(recent), func(user, place string) error {
		_, err := fmt.Println("late:", user, place)
		return err
	})
	plan, err := b.Build()
	if err != nil {
		log.Fatal(err)
	}

	d, err := streamstest.New(plan, streamstest.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer d.Close()
	streamstest.SendRecord(d, logins, topology.Record[string, string]{Key: "ann", Value: "Oslo", Time: time.Unix(600, 0)})
	streamstest.SendRecord(d, logins, topology.Record[string, string]{Key: "ann", Value: "Rome", Time: time.Unix(100, 0)})
	fmt.Println(d.Commit())
	// Output:
	// late: ann Rome
	// <nil>
}

// Price a sale as of its own time, though the price has changed since.
func ExampleLeftJoinTable() {
	sales := topology.NewTopic("sales", serde.String(), serde.Int64())
	prices := topology.NewTopic("prices", serde.String(), serde.Int64())

	b := topology.New()
	amounts := kstream.LeftJoinTable(kstream.From(b, sales), ktable.From(b, prices, topology.Versioned(time.Hour)), "priced",
		func(_ string, units, price int64, _ bool) (int64, error) { return units * price, nil })
	kstream.ForEach(amounts, func(item string, amount int64) error {
		_, err := fmt.Println(item, amount)
		return err
	})
	plan, err := b.Build()
	if err != nil {
		log.Fatal(err)
	}

	d, err := streamstest.New(plan, streamstest.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer d.Close()
	streamstest.SendRecord(d, prices, topology.Record[string, int64]{Key: "tea", Value: 3, Time: time.Unix(10, 0)})
	streamstest.SendRecord(d, prices, topology.Record[string, int64]{Key: "tea", Value: 5, Time: time.Unix(30, 0)})
	fmt.Println(d.Commit())
	streamstest.SendRecord(d, sales, topology.Record[string, int64]{Key: "tea", Value: 2, Time: time.Unix(20, 0)})
	fmt.Println(d.Commit())
	// Output:
	// <nil>
	// tea 6
	// <nil>
}

// Pair each request with a reply that comes within a second, and show those of
// either kind that stay alone.
func ExampleOuterJoin() {
	requests := topology.NewTopic("requests", serde.String(), serde.String())
	replies := topology.NewTopic("replies", serde.String(), serde.String())

	b := topology.New()
	calls := kstream.OuterJoin(kstream.From(b, requests), kstream.From(b, replies), "calls", kstream.JoinWindow{After: time.Second},
		func(_, request string, _ bool, reply string, _ bool) (string, error) {
			return fmt.Sprintf("%q %q", request, reply), nil
		}, topology.Grace(0))
	kstream.ForEach(calls, func(id, call string) error {
		_, err := fmt.Println(id, call)
		return err
	})
	plan, err := b.Build()
	if err != nil {
		log.Fatal(err)
	}

	d, err := streamstest.New(plan, streamstest.Config{Partitions: 1})
	if err != nil {
		log.Fatal(err)
	}
	defer d.Close()
	streamstest.Send(d, requests, "1", "ping")
	streamstest.Send(d, replies, "1", "pong")
	streamstest.Send(d, requests, "2", "ping")
	fmt.Println(d.AdvanceStreamTime(time.Unix(60, 0)))
	// Output:
	// 1 "ping" "pong"
	// 2 "ping" ""
	// <nil>
}

// Match the orders of two shops with their payments.
func ExampleFromAll() {
	text := serde.String()
	north, south := topology.NewTopic("north", text, text), topology.NewTopic("south", text, text)
	payments := topology.NewTopic("payments", text, text)

	b := topology.New()
	orders := kstream.FromAll(b, []topology.Topic[string, string]{north, south})
	paid := kstream.Join(orders, kstream.From(b, payments), "paid", kstream.Within(time.Hour),
		func(_, item, method string) (string, error) { return item + " by " + method, nil }, topology.Grace(0))
	kstream.ForEach(paid, func(id, receipt string) error {
		_, err := fmt.Println(id, receipt)
		return err
	})
	plan, err := b.Build()
	if err != nil {
		log.Fatal(err)
	}

	d, err := streamstest.New(plan, streamstest.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer d.Close()
	streamstest.Send(d, north, "1", "tea")
	streamstest.Send(d, south, "2", "jam")
	streamstest.Send(d, payments, "2", "card")
	fmt.Println(d.Commit())
	// Output:
	// 2 jam by card
	// <nil>
}
