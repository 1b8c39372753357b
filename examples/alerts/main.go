// Alerts reports each minute in which an account had three or more failed logins.
//
// To try it, leave "weir dev" running, and in the root of the repository:
//
//	export WEIR_BROKERS=127.0.0.1:9092
//	weir produce --topic logins --events --format json examples/alerts/logins.jsonl
//	go run ./examples/alerts &
//	weir consume --topic alerts    # once it has logged "ready"
//
// The first alert comes at once. The second takes about 20 s, since no later
// failure closes its minute and the wall clock has to.
package main

import (
	"context"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/streams/access"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

// A Login is one attempt. Its key is the account.
type Login struct {
	At time.Time `json:"at"`
	OK bool      `json:"ok"`
}

// An Alert is a minute with too many failures. Its key is the account.
type Alert struct {
	Minute   time.Time `json:"minute"`
	Failures int64     `json:"failures"`
}

const tooMany = 3

var (
	logins = topology.NewTopic("logins", serde.String(), serde.JSON[Login](),
		topology.TimeFrom(func(r topology.Record[string, Login]) (time.Time, error) { return r.Value.At, nil }))
	alerts = topology.NewTopic("alerts", serde.String(), serde.JSON[Alert]())
)

func build() (*topology.Topology, error) {
	b := topology.New()
	failed := kstream.Filter(kstream.From(b, logins), func(_ string, l Login) bool { return !l.OK })

	byMinute := kstream.WindowBy(kstream.GroupByKey(failed, "by-account"), topology.Tumbling(time.Minute),
		topology.Grace(10*time.Second),          // wait for logins that are out of order
		topology.AdvanceWhenIdle(5*time.Second), // close a minute even if no later login fails
		kstream.FinalResults())                  // count each minute once, when it has closed
	counts := ktable.ToStream(kstream.Count(byMinute, "failures"))

	high := kstream.Filter(counts, func(_ topology.Windowed[string], n int64) bool { return n >= tooMany })
	kstream.To(kstream.Map(high, alert), alerts)
	return b.Build()
}

func alert(window topology.Windowed[string], failures int64) (string, Alert, error) {
	return window.Key, Alert{Minute: window.Start, Failures: failures}, nil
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
	app, err := streams.New(plan, streams.Config{AppID: "alerts", Brokers: cluster.Brokers, ClientOptions: options})
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return app.Run(ctx)
}
