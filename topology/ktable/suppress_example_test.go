package ktable_test

import (
	"fmt"
	"time"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/ktable"
)

// Pass on a price about once a minute, however often it changes.
func ExampleSuppress() {
	ticks := topology.NewTopic("ticks", serde.String(), serde.Int64())
	prices := topology.NewTopic("prices", serde.String(), serde.Int64())

	b := topology.New()
	ktable.To(ktable.Suppress(ktable.From(b, ticks), "calm-prices", time.Minute), prices)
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
	for i := range int64(10) {
		streamstest.SendRecord(d, ticks, topology.Record[string, int64]{Key: "tea", Value: 100 + i, Time: time.Unix(20*i, 0)})
	}
	if err := d.Commit(); err != nil {
		fmt.Println(err)
		return
	}
	results, _ := streamstest.Read(d, prices)
	for _, r := range results {
		fmt.Println(r.Key, r.Value)
	}
	// Output:
	// tea 102
	// tea 105
	// tea 108
}
