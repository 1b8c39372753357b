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

// Write sessions under keys of plain text. Those that merge are deleted there too.
func ExampleMapKeys() {
	clicks := topology.NewTopic("clicks", serde.String(), serde.String())
	visits := topology.NewTopic("visits", serde.String(), serde.Int64())

	b := topology.New()
	sessions := kstream.WindowBy(kstream.GroupByKey(kstream.From(b, clicks), "by-user"), topology.Sessions(time.Minute), topology.Grace(time.Hour))
	changes := ktable.ToStream(kstream.Count(sessions, "clicks-per-visit"))
	kstream.To(kstream.MapKeys(changes, serde.String(), func(k topology.Windowed[string]) (string, error) {
		return fmt.Sprintf("%s/%d-%d", k.Key, k.Start.Unix(), k.End.Unix()), nil
	}), visits)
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
	for _, second := range []int64{10, 110, 60} {
		streamstest.SendRecord(d, clicks, topology.Record[string, string]{Key: "ann", Value: "home", Time: time.Unix(second, 0)})
		if err := d.Commit(); err != nil {
			fmt.Println(err)
			return
		}
		fmt.Println(streamstest.Table(d, visits))
	}
	// Output:
	// map[ann/10-10:1] <nil>
	// map[ann/10-10:1 ann/110-110:1] <nil>
	// map[ann/10-110:3] <nil>
}
