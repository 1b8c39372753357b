package jsonschema_test

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/serde/jsonschema"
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
		Cents int64 `json:"cents"`
	}
	schema := jsonschema.Schema(`{"type": "object", "properties": {"cents": {"type": "integer", "minimum": 0}}}`)
	// A topology binds its serdes. Outside one, name the topic yourself.
	orders := jsonschema.Of[Order](registry, schema).(serde.Binder[Order]).Bind(serde.Binding{Topic: "orders"})

	record, err := orders.Append(nil, Order{Cents: 1250})
	fmt.Printf("%q %v\n", record, err)
	// Output: "\x00\x00\x00\x00\x01{\"cents\":1250}" <nil>
}
