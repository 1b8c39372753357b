package access_test

import (
	"context"
	"flag"
	"fmt"
	"log"

	"github.com/weirstreams/weir/serde/avro"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/streams/access"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
)

// Run it with --client-properties client.properties, or with --brokers and the other flags.
func Example() {
	load := access.Flags(flag.CommandLine)
	flag.Parse()
	cluster, err := load()
	if err != nil {
		log.Fatal(err)
	}
	options, err := cluster.ClientOptions()
	if err != nil {
		log.Fatal(err)
	}
	registry, err := cluster.RegistryClient()
	if err != nil {
		log.Fatal(err)
	}

	text := avro.Of[string](registry)
	b := topology.New()
	kstream.To(kstream.From(b, topology.NewTopic("notes", text, text)), topology.NewTopic("copies", text, text))
	plan, err := b.Build()
	if err != nil {
		log.Fatal(err)
	}
	app, err := streams.New(plan, streams.Config{AppID: "copier", Brokers: cluster.Brokers, ClientOptions: options})
	if err != nil {
		log.Fatal(err)
	}
	if err := app.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func ExampleSettings() {
	cluster := access.Settings{
		Brokers: []string{"kafka:9093"},
		TLS:     &access.TLS{}, // trusts the system's authorities
		SASL:    access.SASL{Mechanism: "SCRAM-SHA-512", User: "shop", Password: access.Text("swordfish")},
	}
	_, err := cluster.ClientOptions()
	fmt.Println(cluster.SASL.User, cluster.SASL.Password, err)
	// Output: shop [hidden] <nil>
}
