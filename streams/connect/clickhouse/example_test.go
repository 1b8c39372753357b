package clickhouse_test

import (
	"context"
	"log"
	"os"
	"os/signal"

	"github.com/weirstreams/weir/serde/schemaregistry"
	"github.com/weirstreams/weir/streams/connect"
	"github.com/weirstreams/weir/streams/connect/clickhouse"
)

// This keeps the table "orders" equal to a topic, for SELECT * FROM orders FINAL.
func Example() {
	registry, err := schemaregistry.Connect("http://localhost:8081")
	if err != nil {
		log.Fatal(err)
	}
	sink, err := clickhouse.NewSink(
		connect.Config{AppID: "orders-to-clickhouse", Brokers: []string{"localhost:9092"}, Registry: registry},
		clickhouse.SinkOptions{DSN: os.Getenv("WEIR_DSN"), Topic: "orders-full", Table: "orders", Mode: clickhouse.Mirror},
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
