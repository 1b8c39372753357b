package connect_test

import (
	"context"
	"log"
	"os"
	"os/signal"
	"time"

	"github.com/weirstreams/weir/serde/schemaregistry"
	"github.com/weirstreams/weir/streams/connect"
	"github.com/weirstreams/weir/streams/connect/postgres"
)

// Any connector is run and watched in the same way.
func ExampleConnector() {
	registry, err := schemaregistry.Connect("http://localhost:8081")
	if err != nil {
		log.Fatal(err)
	}
	source, err := postgres.NewSource(
		connect.Config{AppID: "shop", Brokers: []string{"localhost:9092"}, Registry: registry},
		postgres.SourceOptions{DSN: os.Getenv("WEIR_DSN"), Tables: []string{"orders", "order_lines"}},
	)
	if err != nil {
		log.Fatal(err)
	}
	go func() {
		for range time.Tick(time.Minute) {
			for _, table := range source.Status().Tables {
				if table.State == connect.Parked {
					log.Printf("%s is parked: %s", table.Table, table.Error)
				}
			}
		}
	}()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := source.Run(ctx); err != nil {
		log.Print(err)
	}
}
