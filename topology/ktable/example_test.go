package ktable_test

import (
	"fmt"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/ktable"
)

// Regroup children by their parent's id, collect them, and join the lists to
// the parents.
func Example() {
	type Child struct{ Name, ParentID string }
	type Parent struct {
		Name     string
		Children []Child
	}
	id := serde.String()
	children := topology.NewTopic("children", id, serde.JSON[Child]())
	parents := topology.NewTopic("parents", id, serde.JSON[Parent]())
	families := topology.NewTopic("families", id, serde.JSON[Parent]())

	b := topology.New()
	byParent := ktable.GroupBy(ktable.From(b, children), "by-parent", id,
		func(_ string, c Child) (string, bool) { return c.ParentID, c.ParentID != "" })
	joined := ktable.LeftJoin(ktable.From(b, parents), ktable.Collect(byParent, "children-of"),
		func(_ string, p Parent, kids []Child, _ bool) (Parent, error) {
			p.Children = kids
			return p, nil
		})
	ktable.To(joined, families)
	plan, err := b.Build()
	if err != nil {
		fmt.Println(err)
		return
	}

	// Package streams runs the same plan on Kafka.
	d, err := streamstest.New(plan, streamstest.Config{})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer d.Close()
	streamstest.Send(d, parents, "p1", Parent{Name: "Marie"})
	streamstest.Send(d, children, "c2", Child{Name: "Eve", ParentID: "p1"})
	streamstest.Send(d, children, "c1", Child{Name: "Irene", ParentID: "p1"})
	if err := d.Commit(); err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(streamstest.Table(d, families))
	// Output: map[p1:{Marie [{Irene p1} {Eve p1}]}] <nil>
}
