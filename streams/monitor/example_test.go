package monitor_test

import (
	"context"
	"log"
	"net"
	"os"
	"os/signal"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/streams/monitor"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
)

// This app copies a topic, and shows how it is doing at http://localhost:8080/.
func Example() {
	b := topology.New()
	posts := kstream.From(b, topology.NewTopic("posts", serde.String(), serde.String()))
	kstream.To(posts, topology.NewTopic("archive", serde.String(), serde.String()))
	plan, err := b.Build()
	if err != nil {
		log.Fatal(err)
	}

	hook, traffic := monitor.ClientMetrics("archiver")
	app, err := streams.New(plan, streams.Config{AppID: "archiver", Brokers: []string{"localhost:9092"}, ClientOptions: []kgo.Opt{hook}})
	if err != nil {
		log.Fatal(err)
	}
	handler, err := monitor.Handler(app, traffic)
	if err != nil {
		log.Fatal(err)
	}

	listener, err := net.Listen("tcp", "localhost:8080")
	if err != nil {
		log.Fatal(err)
	}
	server := monitor.NewServer(handler)
	go func() { log.Print(server.Serve(listener)) }()
	defer server.Close()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := app.Run(ctx); err != nil {
		log.Print(err)
	}
}
