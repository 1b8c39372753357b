package streams_test

import (
	"context"
	"log"
	"os"
	"os/signal"
	"strings"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

// This app counts each author's posts until it is interrupted.
func Example() {
	posts := topology.NewTopic("posts", serde.String(), serde.String()) // "author: text"
	counts := topology.NewTopic("post-counts", serde.String(), serde.Int64())

	b := topology.New()
	byAuthor := kstream.GroupBy(kstream.From(b, posts), "by-author", serde.String(), func(_, post string) (string, bool) {
		author, _, found := strings.Cut(post, ":")
		return author, found
	})
	ktable.To(kstream.Count(byAuthor, "counts"), counts)
	plan, err := b.Build()
	if err != nil {
		log.Fatal(err)
	}

	app, err := streams.New(plan, streams.Config{AppID: "post-counter", Brokers: []string{"localhost:9092"}})
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := app.Run(ctx); err != nil {
		log.Print(err)
	}
}
