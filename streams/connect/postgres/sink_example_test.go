package postgres_test

import (
	"context"
	"log"
	"os"
	"os/signal"

	"github.com/weirstreams/weir/serde/schemaregistry"
	"github.com/weirstreams/weir/streams/connect"
	"github.com/weirstreams/weir/streams/connect/postgres"
)

func ExampleSink() {
	registry, err := schemaregistry.Connect("http://localhost:8081")
	if err != nil {
		log.Fatal(err)
	}
	sink, err := postgres.NewSink(
		connect.Config{AppID: "orders-to-postgres", Brokers: []string{"localhost:9092"}, Registry: registry},
		postgres.SinkOptions{DSN: os.Getenv("WEIR_DSN"), Topic: "orders-full", Table: "reports.orders"},
	)
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := sink.Run(ctx); err != nil {
		log.Print(err)
	}
}
