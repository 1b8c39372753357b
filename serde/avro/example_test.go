package avro_test

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/serde/avro"
	"github.com/weirstreams/weir/serde/schemaregistry"
)

func ExampleOf() {
	server := srfake.New() // Stands in for your schema registry.
	defer server.Close()

	registry, err := schemaregistry.Connect(server.URL())
	if err != nil {
		fmt.Println(err)
		return
	}

	type Order struct {
		ID     string  `avro:"id"`
		Coupon *string `avro:"coupon"`
		Cents  int64   `avro:"cents"`
	}
	// A topology binds its serdes. Outside one, name the topic yourself.
	orders := avro.Of[Order](registry).(serde.Binder[Order]).Bind(serde.Binding{Topic: "orders"})

	record, err := orders.Append(nil, Order{ID: "o-1", Cents: 1250})
	if err != nil {
		fmt.Println(err)
		return
	}
	order, err := orders.Decode(record)
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Printf("% x\n%+v\n", record, order)
	// Output:
	// 00 00 00 00 01 06 6f 2d 31 00 c4 13
	// {ID:o-1 Coupon:<nil> Cents:1250}
}

func ExampleGeneric() {
	server := srfake.New() // Stands in for your schema registry.
	defer server.Close()

	registry, err := schemaregistry.Connect(server.URL())
	if err != nil {
		fmt.Println(err)
		return
	}

	older := avro.Generic(registry, avro.Schema(`{"type": "record", "name": "User", "fields": [
		{"name": "name", "type": "string"}]}`))
	newer := avro.Generic(registry, avro.Schema(`{"type": "record", "name": "User", "fields": [
		{"name": "name", "type": ["null", "string"]},
		{"name": "plan", "type": "string", "default": "free"}]}`))

	writer := older.(serde.Binder[map[string]any]).Bind(serde.Binding{Topic: "users"})
	record, err := writer.Append(nil, map[string]any{"name": "Ada"})
	if err != nil {
		fmt.Println(err)
		return
	}
	user, err := newer.Decode(record)
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(user)
	// Output: map[name:map[string:Ada] plan:free]
}
