package ktable_test

import (
	"fmt"
	"log"
	"time"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/ktable"
)

func ExampleForeignKeyJoin() {
	type Order struct{ Item, CustomerID string }
	text := serde.String()
	orders := topology.NewTopic("orders", serde.Int64(), serde.JSON[Order]())
	customers := topology.NewTopic("customers", text, text)
	labels := topology.NewTopic("labels", serde.Int64(), text)

	b := topology.New()
	ktable.To(ktable.ForeignKeyJoin(ktable.From(b, orders), ktable.From(b, customers), "order-customer",
		func(_ int64, o Order) (string, bool) { return o.CustomerID, o.CustomerID != "" },
		func(_ int64, o Order, name string) (string, error) { return o.Item + " for " + name, nil }), labels)
	plan, err := b.Build()
	if err != nil {
		log.Fatal(err)
	}

	d, err := streamstest.New(plan, streamstest.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer d.Close()
	streamstest.Send(d, orders, 1, Order{Item: "tea", CustomerID: "c1"})
	streamstest.Send(d, orders, 2, Order{Item: "jam", CustomerID: "c2"})
	streamstest.Send(d, customers, "c1", "Ada")
	if err := d.Commit(); err != nil {
		fmt.Println(err)
	}
	fmt.Println(streamstest.Table(d, labels))
	// Output: map[1:tea for Ada] <nil>
}

// A table may refer to itself.
func ExampleForeignKeyLeftJoin() {
	type Employee struct{ Name, ManagerID string }
	text := serde.String()
	employees := topology.NewTopic("employees", text, serde.JSON[Employee]())
	chart := topology.NewTopic("chart", text, text)

	b := topology.New()
	staff := ktable.From(b, employees)
	ktable.To(ktable.ForeignKeyLeftJoin(staff, staff, "managers",
		func(_ string, e Employee) (string, bool) { return e.ManagerID, e.ManagerID != "" },
		func(_ string, e, manager Employee, hasManager bool) (string, error) {
			if !hasManager {
				return e.Name, nil
			}
			return e.Name + " under " + manager.Name, nil
		}), chart)
	plan, err := b.Build()
	if err != nil {
		log.Fatal(err)
	}

	d, err := streamstest.New(plan, streamstest.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer d.Close()
	streamstest.Send(d, employees, "e1", Employee{Name: "Grace"})
	streamstest.Send(d, employees, "e2", Employee{Name: "Alan", ManagerID: "e1"})
	if err := d.Commit(); err != nil {
		fmt.Println(err)
	}
	fmt.Println(streamstest.Table(d, chart))
	// Output: map[e1:Grace e2:Alan under Grace] <nil>
}

func ExampleExpire() {
	text := serde.String()
	positions, live := topology.NewTopic("positions", text, text), topology.NewTopic("live", text, text)

	b := topology.New()
	ktable.To(ktable.Expire(ktable.From(b, positions), "recent", time.Hour), live)
	plan, err := b.Build()
	if err != nil {
		log.Fatal(err)
	}

	d, err := streamstest.New(plan, streamstest.Config{Partitions: 1})
	if err != nil {
		log.Fatal(err)
	}
	defer d.Close()
	noon := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	streamstest.SendRecord(d, positions, topology.Record[string, string]{Key: "van", Value: "Leeds", Time: noon})
	streamstest.SendRecord(d, positions, topology.Record[string, string]{Key: "bus", Value: "York", Time: noon.Add(time.Hour)})
	if err := d.Commit(); err != nil {
		fmt.Println(err)
	}
	fmt.Println(streamstest.Table(d, live))
	// Output: map[bus:York] <nil>
}

func ExampleSkipUnchanged() {
	text := serde.String()
	reports, changes := topology.NewTopic("reports", text, text), topology.NewTopic("changes", text, text)

	b := topology.New()
	ktable.To(ktable.SkipUnchanged(ktable.From(b, reports), "last-report"), changes)
	plan, err := b.Build()
	if err != nil {
		log.Fatal(err)
	}

	d, err := streamstest.New(plan, streamstest.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer d.Close()
	for _, status := range []string{"up", "up", "down"} {
		streamstest.Send(d, reports, "db", status)
		if err := d.Commit(); err != nil {
			fmt.Println(err)
		}
	}
	records, err := streamstest.Read(d, changes)
	fmt.Println(len(records), records[0].Value, records[1].Value, err)
	// Output: 2 up down <nil>
}

// A customer gets two collections, and each order in one of them has its own.
func ExampleCollect_nested() {
	type Line struct{ OrderID, Item string }
	type Address struct{ CustomerID, City string }
	type Order struct {
		CustomerID string
		Lines      []Line
	}
	type Customer struct {
		Orders    []Order
		Addresses []Address
	}
	id := serde.String()
	lines := topology.NewTopic("lines", id, serde.JSON[Line]())
	orders := topology.NewTopic("orders", id, serde.JSON[Order]())
	addresses := topology.NewTopic("addresses", id, serde.JSON[Address]())
	customers := topology.NewTopic("customers", id, serde.JSON[Customer]())
	profiles := topology.NewTopic("profiles", id, serde.JSON[Customer]())

	b := topology.New()
	linesOf := ktable.Collect(ktable.GroupBy(ktable.From(b, lines), "lines-by-order", id,
		func(_ string, l Line) (string, bool) { return l.OrderID, true }), "lines-of")
	filled := ktable.LeftJoin(ktable.From(b, orders), linesOf, func(_ string, o Order, list []Line, _ bool) (Order, error) {
		o.Lines = list
		return o, nil
	})
	ordersOf := ktable.Collect(ktable.GroupBy(ktable.WithValueSerde(filled, serde.JSON[Order]()), "orders-by-customer", id,
		func(_ string, o Order) (string, bool) { return o.CustomerID, true }), "orders-of")
	addressesOf := ktable.Collect(ktable.GroupBy(ktable.From(b, addresses), "addresses-by-customer", id,
		func(_ string, a Address) (string, bool) { return a.CustomerID, true }), "addresses-of")

	withOrders := ktable.LeftJoin(ktable.From(b, customers), ordersOf, func(_ string, c Customer, list []Order, _ bool) (Customer, error) {
		c.Orders = list
		return c, nil
	})
	ktable.To(ktable.LeftJoin(withOrders, addressesOf, func(_ string, c Customer, list []Address, _ bool) (Customer, error) {
		c.Addresses = list
		return c, nil
	}), profiles)
	plan, err := b.Build()
	if err != nil {
		log.Fatal(err)
	}

	d, err := streamstest.New(plan, streamstest.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer d.Close()
	streamstest.Send(d, customers, "c1", Customer{})
	streamstest.Send(d, addresses, "a1", Address{CustomerID: "c1", City: "Oslo"})
	streamstest.Send(d, orders, "o1", Order{CustomerID: "c1"})
	streamstest.Send(d, lines, "l1", Line{OrderID: "o1", Item: "tea"})
	streamstest.Send(d, lines, "l2", Line{OrderID: "o1", Item: "jam"})
	if err := d.Commit(); err != nil {
		fmt.Println(err)
	}
	fmt.Println(streamstest.Table(d, profiles))
	// Output: map[c1:{[{c1 [{o1 tea} {o1 jam}]}] [{c1 Oslo}]}] <nil>
}
