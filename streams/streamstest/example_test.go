package streamstest_test

import (
	"fmt"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/ktable"
)

func Example() {
	stock := topology.NewTopic("stock", serde.String(), serde.Int64())
	low := topology.NewTopic("low-stock", serde.String(), serde.Int64())
	b := topology.New()
	ktable.To(ktable.Filter(ktable.From(b, stock), func(_ string, n int64) bool { return n < 5 }), low)
	plan, err := b.Build()
	if err != nil {
		fmt.Println(err)
		return
	}

	// A Seed adds partial commits and crashes, which must change no table.
	d, err := streamstest.New(plan, streamstest.Config{Partitions: 4, Seed: 1})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer d.Close()

	for _, apples := range []int64{2, 20} {
		streamstest.Send(d, stock, "apples", apples)
		streamstest.Send(d, stock, "pears", 3)
		if err := d.Commit(); err != nil {
			fmt.Println(err)
			return
		}
		fmt.Println(streamstest.Table(d, low))
	}
	// Output:
	// map[apples:2 pears:3] <nil>
	// map[pears:3] <nil>
}
