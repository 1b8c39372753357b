package ktable_test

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

// Find the two most viewed pages of each hour.
func ExampleTop() {
	hours := topology.Tumbling(time.Hour)
	clicks := topology.NewTopic("clicks", serde.String(), serde.String()) // by user
	mostViewed := topology.NewTopic("most-viewed", topology.WindowedSerde(serde.String(), hours), serde.JSON[[]topology.Pair[string, int64]]())

	b := topology.New()
	byPage := kstream.GroupBy(kstream.From(b, clicks), "by-page", serde.String(), func(_, page string) (string, bool) { return page, true })
	views := kstream.Count(kstream.WindowBy(byPage, hours, topology.Grace(time.Minute), kstream.FinalResults()), "views")
	ktable.To(ktable.Top(views, "top-pages", 2, cmp.Compare[int64]), mostViewed)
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
	for i, page := range []string{"shop", "home", "help", "home", "about", "home", "shop", "help"} {
		streamstest.Send(d, clicks, fmt.Sprint("user-", i), page)
	}
	if err := d.AdvanceStreamTime(time.Unix(0, 0).Add(time.Hour + time.Minute)); err != nil {
		fmt.Println(err)
		return
	}
	results, _ := streamstest.Read(d, mostViewed)
	for _, r := range results {
		fmt.Println(r.Key.Start.Format(time.TimeOnly), r.Value)
	}
	// Output: 00:00:00 [{home 3} {help 2}]
}
