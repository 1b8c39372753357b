package streamstest_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

// A release that adds a count gives it the earlier records, and copies none of them again.
func ExampleDriver_Restart() {
	clicks := topology.NewTopic("clicks", serde.String(), serde.String())
	archive := topology.NewTopic("archive", serde.String(), serde.String())
	counts := topology.NewTopic("counts", serde.String(), serde.Int64())
	release := func(count string) *topology.Topology {
		b := topology.New()
		s := kstream.From(b, clicks)
		kstream.To(s, archive)
		if count != "" {
			ktable.To(kstream.Count(kstream.GroupByKey(s, "by-user"), count), counts)
		}
		t, err := b.Build()
		if err != nil {
			log.Fatal(err)
		}
		return t
	}

	d, err := streamstest.New(release(""), streamstest.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer d.Close()
	streamstest.Send(d, clicks, "ada", "home")
	fmt.Println("first release:", d.Commit())

	fmt.Println("second release:", d.Restart(release("per-user")))
	streamstest.Send(d, clicks, "ada", "cart")
	fmt.Println("caught up:", d.Commit())
	totals, _ := streamstest.Table(d, counts)
	copies, _ := streamstest.Read(d, archive)
	fmt.Println(totals, len(copies))

	// Once retention has taken the clicks, a count under another name could not be built.
	fmt.Println("expired:", d.Expire("clicks"))
	fmt.Println("refused:", errors.Is(d.Restart(release("renamed")), streams.ErrIncompatible))
	// Output:
	// first release: <nil>
	// second release: <nil>
	// caught up: <nil>
	// map[ada:2] 2
	// expired: <nil>
	// refused: true
}
