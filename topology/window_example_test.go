package topology_test

import (
	"fmt"
	"time"
	_ "time/tzdata" // for machines that have no zone database

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

// Count hourly readings by the day in Berlin, over the night in which its clocks go forward.
func ExampleDays() {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		fmt.Println(err)
		return
	}
	days := topology.Days(berlin)
	readings := topology.NewTopic("readings", serde.String(), serde.Float64())
	daily := topology.NewTopic("daily", topology.WindowedSerde(serde.String(), days), serde.Int64())

	b := topology.New()
	byDay := kstream.WindowBy(kstream.GroupByKey(kstream.From(b, readings), "by-meter"), days, topology.Grace(time.Hour), kstream.FinalResults())
	ktable.To(kstream.Count(byDay, "readings-per-day"), daily)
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
	saturday := time.Date(2024, time.March, 30, 0, 0, 0, 0, berlin)
	for hour := range 50 {
		at := saturday.Add(time.Duration(hour) * time.Hour)
		streamstest.SendRecord(d, readings, topology.Record[string, float64]{Key: "meter-1", Value: 0.4, Time: at})
	}
	if err := d.Commit(); err != nil {
		fmt.Println(err)
		return
	}
	results, _ := streamstest.Read(d, daily)
	for _, r := range results {
		fmt.Println(r.Key.Start.In(berlin).Format(time.DateOnly), r.Value)
	}
	// Output:
	// 2024-03-30 24
	// 2024-03-31 23
}

// Count by eight-hour shifts that start at 06:00, 14:00 and 22:00 UTC.
func ExampleWindows_WithOffset() {
	shifts := topology.Tumbling(8 * time.Hour).WithOffset(6 * time.Hour)
	parts := topology.NewTopic("parts", serde.String(), serde.String())
	counts := topology.NewTopic("counts", topology.WindowedSerde(serde.String(), shifts), serde.Int64())

	b := topology.New()
	byShift := kstream.WindowBy(kstream.GroupByKey(kstream.From(b, parts), "by-line"), shifts, topology.Grace(time.Minute))
	ktable.To(kstream.Count(byShift, "parts-per-shift"), counts)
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
	streamstest.SendRecord(d, parts, topology.Record[string, string]{Key: "line-1", Value: "axle", Time: time.Date(2024, time.May, 2, 3, 0, 0, 0, time.UTC)})
	if err := d.Commit(); err != nil {
		fmt.Println(err)
		return
	}
	results, _ := streamstest.Read(d, counts)
	for _, r := range results {
		fmt.Println(r.Key.Start.Format(time.DateTime), "to", r.Key.End.Format(time.DateTime), r.Value)
	}
	// Output: 2024-05-01 22:00:00 to 2024-05-02 06:00:00 1
}
