package topology_test

import (
	"fmt"
	"log"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/ktable"
)

// The first release has the wrong rate of tax. The second corrects the rows that it has written.
func ExampleRevision() {
	net := topology.NewTopic("net-prices", serde.String(), serde.Int64())
	gross := topology.NewTopic("gross-prices", serde.String(), serde.Int64())
	release := func(percent int64, revision int) *topology.Topology {
		b := topology.New()
		withTax := func(_ string, cents int64) (int64, error) { return cents * (100 + percent) / 100, nil }
		ktable.To(ktable.MapValues(ktable.From(b, net), withTax, topology.Revision(revision)), gross)
		t, err := b.Build()
		if err != nil {
			log.Fatal(err)
		}
		return t
	}

	d, err := streamstest.New(release(91, 0), streamstest.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer d.Close()
	streamstest.Send(d, net, "tea", 400)
	fmt.Println(d.Commit())
	fmt.Println(streamstest.Table(d, gross))

	fmt.Println(d.Restart(release(19, 1)), d.Commit())
	fmt.Println(streamstest.Table(d, gross))
	// Output:
	// <nil>
	// map[tea:764] <nil>
	// <nil> <nil>
	// map[tea:476] <nil>
}
