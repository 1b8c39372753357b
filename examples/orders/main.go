// Orders keeps a shipment for each order, with its lines and its customer, in Avro.
// A change to any of the three writes the shipment again.
//
// To try it, leave "weir dev" running, and in the root of the repository:
//
//	export WEIR_BROKERS=127.0.0.1:9092 WEIR_REGISTRY=http://127.0.0.1:8081
//	weir produce --topic customers --key name examples/orders/customers.jsonl
//	weir produce --topic orders --key id examples/orders.jsonl
//	weir produce --topic order_lines --key id examples/order_lines.jsonl
//	go run ./examples/orders &
//	weir consume --topic shipments --latest    # once it has logged "ready"
package main

import (
	"context"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/weirstreams/weir/serde/avro"
	"github.com/weirstreams/weir/serde/schemaregistry"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/streams/access"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/ktable"
)

// A Customer is keyed by its name. Like the other inputs, it has only the fields
// that the job needs.
type Customer struct {
	Name string `avro:"name"`
	City string `avro:"city"`
}

// An Order is keyed by its id.
type Order struct {
	Customer string `avro:"customer"`
	Status   string `avro:"status"`
}

// A Line is keyed by an id of its own.
type Line struct {
	OrderID  int64  `avro:"order_id"`
	Product  string `avro:"product"`
	Quantity int64  `avro:"quantity"`
}

// A Shipment is keyed by its order's id.
type Shipment struct {
	Status   string   `avro:"status"`
	Customer Customer `avro:"customer"`
	Lines    []Line   `avro:"lines"`
}

type topics struct {
	customers topology.Topic[string, Customer]
	orders    topology.Topic[int64, Order]
	lines     topology.Topic[int64, Line]
	shipments topology.Topic[int64, Shipment]
}

// Avro reads a record only under its writer's name, and weir produce names
// records after their topic.
func newTopics(r *schemaregistry.Client) topics {
	name, id := avro.Of[string](r), avro.Of[int64](r)
	return topics{
		customers: topology.NewTopic("customers", name, avro.Of[Customer](r, avro.Named("Customers"))),
		orders:    topology.NewTopic("orders", id, avro.Of[Order](r, avro.Named("Orders"))),
		lines:     topology.NewTopic("order_lines", id, avro.Of[Line](r, avro.Named("OrderLines"))),
		shipments: topology.NewTopic("shipments", id, avro.Of[Shipment](r)),
	}
}

func build(registry *schemaregistry.Client) (*topology.Topology, error) {
	b, t := topology.New(), newTopics(registry)

	// An order refers to one customer, and has no shipment until that is known.
	addressed := ktable.ForeignKeyJoin(ktable.From(b, t.orders), ktable.From(b, t.customers), "order-customer",
		func(_ int64, o Order) (string, bool) { return o.Customer, true },
		func(_ int64, o Order, c Customer) (Shipment, error) {
			return Shipment{Status: o.Status, Customer: c}, nil
		})

	// Any number of lines refer to an order.
	byOrder := ktable.GroupBy(ktable.From(b, t.lines), "by-order", avro.Of[int64](registry),
		func(_ int64, l Line) (int64, bool) { return l.OrderID, true })
	shipments := ktable.LeftJoin(addressed, ktable.Collect(byOrder, "lines"),
		func(_ int64, s Shipment, lines []Line, _ bool) (Shipment, error) {
			s.Lines = lines
			return s, nil
		})

	ktable.To(shipments, t.shipments)
	return b.Build()
}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	cluster, err := access.FromEnv()
	if err != nil {
		return err
	}
	options, err := cluster.ClientOptions()
	if err != nil {
		return err
	}
	registry, err := cluster.RegistryClient()
	if err != nil {
		return err
	}
	plan, err := build(registry)
	if err != nil {
		return err
	}
	app, err := streams.New(plan, streams.Config{AppID: "shipments", Brokers: cluster.Brokers, ClientOptions: options})
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return app.Run(ctx)
}
