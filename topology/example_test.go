package topology_test

import (
	"fmt"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

func Example() {
	visits := topology.NewTopic("visits", serde.String(), serde.String())
	views := topology.NewTopic("views", serde.String(), serde.Int64())

	b := topology.New()
	byPage := kstream.GroupBy(kstream.From(b, visits), "by-page", serde.String(),
		func(_, page string) (string, bool) { return page, true })
	ktable.To(kstream.Count(byPage, "view-counts"), views)

	plan, err := b.Build()
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Print(plan)
	// Output:
	// sub-topology 1
	//   1. From visits
	// sub-topology 2
	//   2. GroupBy by-page (repartition topic) <- 1
	//   3. Count view-counts (store) <- 2
	//   4. To views <- 3
}
