package schemaregistry_test

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/serde/avro"
	"github.com/weirstreams/weir/serde/schemaregistry"
)

func ExampleSubjectStrategy() {
	server := srfake.New() // Stands in for your schema registry.
	defer server.Close()

	registry, err := schemaregistry.Connect(server.URL())
	if err != nil {
		fmt.Println(err)
		return
	}

	type Order struct{ ID string }
	orders := avro.Of[Order](registry, avro.Subjects(schemaregistry.TopicRecordName))

	// A topology binds its serdes. Outside one, name the topic yourself.
	_, err = orders.(serde.Binder[Order]).Bind(serde.Binding{Topic: "sales"}).Append(nil, Order{ID: "o-1"})
	fmt.Println(server.SubjectExists("sales-Order"), err)
	// Output: true <nil>
}
