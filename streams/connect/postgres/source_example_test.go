package postgres_test

import (
	"context"
	"log"
	"os"

	"github.com/weirstreams/weir/serde/schemaregistry"
	"github.com/weirstreams/weir/streams/connect"
	"github.com/weirstreams/weir/streams/connect/postgres"
)

func ExampleNewSource() {
	registry, err := schemaregistry.Connect("http://localhost:8081")
	if err != nil {
		log.Fatal(err)
	}
	source, err := postgres.NewSource(
		connect.Config{AppID: "shop", Brokers: []string{"localhost:9092"}, Registry: registry},
		postgres.SourceOptions{DSN: os.Getenv("DATABASE_URL"), Tables: []string{"orders", "order_lines"}, Prefix: "shop."})
	if err != nil {
		log.Fatal(err)
	}
	if err := source.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
}
