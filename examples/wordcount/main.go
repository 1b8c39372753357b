// Wordcount counts how often each word occurs in a stream of lines.
//
// To try it, leave "weir dev" running, and in the root of the repository:
//
//	export WEIR_BROKERS=127.0.0.1:9092
//	weir produce --topic lines --events --format json examples/wordcount/lines.jsonl
//	go run ./examples/wordcount &
//	weir consume --topic word-counts --latest    # once it has logged "ready"
package main

import (
	"context"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"unicode"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/streams/access"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

// The values are JSON, which the weir command reads and writes. For the bytes of
// Java's serdes, use serde.String and serde.Int64.
var (
	lines  = topology.NewTopic("lines", serde.String(), serde.JSON[string]())
	counts = topology.NewTopic("word-counts", serde.String(), serde.JSON[int64]())
)

func build() (*topology.Topology, error) {
	b := topology.New()
	words := kstream.FlatMapValues(kstream.From(b, lines), split)

	// Grouping by a new key sends the words through a topic, so they need a serde.
	byWord := kstream.GroupBy(kstream.WithValueSerde(words, serde.String()), "by-word", serde.String(),
		func(_, word string) (string, bool) { return word, true })

	ktable.To(kstream.Count(byWord, "counts"), counts)
	return b.Build()
}

func split(_, line string) ([]string, error) {
	return strings.FieldsFunc(strings.ToLower(line), func(r rune) bool { return !unicode.IsLetter(r) }), nil
}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	cluster, err := access.FromEnv()
	if err != nil {
		return err
	}
	options, err := cluster.ClientOptions()
	if err != nil {
		return err
	}
	plan, err := build()
	if err != nil {
		return err
	}
	app, err := streams.New(plan, streams.Config{AppID: "wordcount", Brokers: cluster.Brokers, ClientOptions: options})
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return app.Run(ctx)
}
