package processor_test

import (
	"fmt"
	"time"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/processor"
)

// Report each device that has been silent for a minute, with its last reading.
func ExampleProcessValues() {
	readings := topology.NewTopic("readings", serde.String(), serde.Int64())
	alerts := topology.NewTopic("alerts", serde.String(), serde.String())
	last := processor.NewStore("last-reading", serde.String(), serde.Int64())
	silence := processor.NewTimer("silence", processor.WallClock, serde.String())

	b := topology.New()
	kstream.To(processor.ProcessValues(kstream.From(b, readings), "watchdog",
		func(c *processor.ValueContext[string], r topology.Record[string, int64]) error {
			last.Put(c, r.Key, r.Value)
			silence.Set(c, r.Key, c.WallTime().Add(time.Minute))
			return nil
		},
		processor.Uses(last),
		processor.OnTimer(silence, func(c *processor.ValueContext[string], device string, _ time.Time) error {
			reading, _ := last.Get(c, device)
			last.Delete(c, device)
			c.Forward(fmt.Sprint("silent since reading ", reading))
			return nil
		})), alerts)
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
	streamstest.Send(d, readings, "boiler", 71)
	if err := d.AdvanceWallClock(time.Minute); err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(streamstest.Table(d, alerts))
	// Output: map[boiler:silent since reading 71] <nil>
}

// Keep each user's views by page, and report them once a minute of stream time.
func ExampleProcess() {
	views := topology.NewTopic("views", serde.String(), serde.String())
	reports := topology.NewTopic("reports", serde.String(), serde.Int64())
	pending := processor.NewStore("pending", serde.String(), serde.Int64())

	b := topology.New()
	kstream.To(processor.Process(kstream.From(b, views), "report",
		func(c *processor.Context[string, int64], r topology.Record[string, string]) error {
			n, _ := pending.Get(c, r.Key+r.Value)
			pending.Put(c, r.Key+r.Value, n+1)
			return nil
		},
		processor.Uses(pending),
		processor.Every(time.Minute, processor.StreamTime, func(c *processor.Context[string, int64], _ time.Time) error {
			for key, n := range pending.All(c) {
				c.Forward(key, n)
				pending.Delete(c, key)
			}
			return nil
		})), reports)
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
	for i, page := range []string{"/", "/cart", "/cart", "/pay"} {
		streamstest.SendRecord(d, views, topology.Record[string, string]{Key: "ann", Value: page, Time: time.Unix(int64(30*i), 0)})
	}
	if err := d.Commit(); err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(streamstest.Table(d, reports))
	fmt.Println(streamstest.Store[string, int64](d, "pending"))
	// Output:
	// map[ann/:1 ann/cart:1] <nil>
	// map[ann/cart:1 ann/pay:1] <nil>
}
