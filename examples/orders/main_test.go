package main

import (
	"reflect"
	"testing"

	"github.com/weirstreams/weir/serde/schemaregistry"
	"github.com/weirstreams/weir/streams/embedded"
	"github.com/weirstreams/weir/streams/streamstest"
)

func TestAShipmentFollowsItsOrderLinesAndCustomer(t *testing.T) {
	d, topics := start(t)
	want := func(shipments map[int64]Shipment) {
		t.Helper()
		if err := d.Commit(); err != nil {
			t.Fatal(err)
		}
		got, err := streamstest.Table(d, topics.shipments)
		if err != nil {
			t.Fatal(err)
		}
		if !reflect.DeepEqual(got, shipments) {
			t.Fatalf("the shipments are\n%v, want\n%v", got, shipments)
		}
	}
	ada := Customer{Name: "Ada", City: "London"}
	kettle := Line{OrderID: 1, Product: "kettle", Quantity: 1}
	mugs := Line{OrderID: 1, Product: "mug", Quantity: 4}

	// Orders wait for their customer.
	streamstest.Send(d, topics.lines, 10, kettle)
	streamstest.Send(d, topics.lines, 11, mugs)
	streamstest.Send(d, topics.orders, 1, Order{Customer: "Ada", Status: "paid"})
	streamstest.Send(d, topics.orders, 2, Order{Customer: "Ada", Status: "new"})
	want(map[int64]Shipment{})

	streamstest.Send(d, topics.customers, "Ada", ada)
	want(map[int64]Shipment{
		1: {Status: "paid", Customer: ada, Lines: []Line{kettle, mugs}},
		2: {Status: "new", Customer: ada, Lines: []Line{}},
	})

	// The customer moves to another city, and a line to another order.
	ada.City, mugs.OrderID = "Turin", 2
	streamstest.Send(d, topics.customers, "Ada", ada)
	streamstest.Send(d, topics.lines, 11, mugs)
	want(map[int64]Shipment{
		1: {Status: "paid", Customer: ada, Lines: []Line{kettle}},
		2: {Status: "new", Customer: ada, Lines: []Line{mugs}},
	})

	streamstest.Delete(d, topics.orders, 1)
	want(map[int64]Shipment{2: {Status: "new", Customer: ada, Lines: []Line{mugs}}})
}

// The driver needs no broker, but the Avro serdes do need a registry.
func start(t *testing.T) (*streamstest.Driver, topics) {
	t.Helper()
	cluster, err := embedded.Start(embedded.Config{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	registry, err := schemaregistry.Connect(cluster.RegistryURL())
	if err != nil {
		t.Fatal(err)
	}
	plan, err := build(registry)
	if err != nil {
		t.Fatal(err)
	}
	d, err := streamstest.New(plan, streamstest.Config{Seed: 1}) // with partial commits and crashes
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { d.Close() })
	return d, newTopics(registry)
}
