package protobuf_test

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/sr/srfake"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/serde/protobuf"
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

	// A topology binds its serdes. Outside one, name the topic yourself.
	waits := protobuf.Of[*durationpb.Duration](registry).(serde.Binder[*durationpb.Duration]).Bind(serde.Binding{Topic: "waits"})

	record, err := waits.Append(nil, &durationpb.Duration{Seconds: 90})
	if err != nil {
		fmt.Println(err)
		return
	}
	wait, err := waits.Decode(record)
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Printf("% x\n%v\n", record, wait.AsDuration())
	// Output:
	// 00 00 00 00 01 00 08 5a
	// 1m30s
}
