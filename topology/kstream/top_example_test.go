package kstream_test

import (
	"cmp"
	"fmt"
	"time"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

// Keep each shop's three largest sales of each hour.
func ExampleTop() {
	hours := topology.Tumbling(time.Hour)
	sales := topology.NewTopic("sales", serde.String(), serde.Int64())
	largest := topology.NewTopic("largest-sales", topology.WindowedSerde(serde.String(), hours), serde.JSON[[]int64]())

	b := topology.New()
	byHour := kstream.WindowBy(kstream.GroupByKey(kstream.From(b, sales), "by-shop"), hours, topology.Grace(time.Minute))
	ktable.To(kstream.Top(byHour, "largest", 3, cmp.Compare[int64]), largest)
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
	for _, amount := range []int64{20, 75, 5, 90, 40} {
		streamstest.Send(d, sales, "corner", amount)
	}
	if err := d.Commit(); err != nil {
		fmt.Println(err)
		return
	}
	results, _ := streamstest.Table(d, largest)
	for hour, amounts := range results {
		fmt.Println(hour.Key, hour.Start.Format(time.TimeOnly), amounts)
	}
	// Output: corner 00:00:00 [90 75 40]
}
