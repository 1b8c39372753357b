package query_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/streams/query"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/processor"
)

func Example() {
	b := topology.New()
	clicks := kstream.From(b, topology.NewTopic("clicks", serde.String(), serde.String()))
	byPage := kstream.GroupBy(clicks, "by-page", serde.String(), func(_, page string) (string, bool) { return page, true })
	kstream.Count(byPage, "views")
	plan, err := b.Build()
	if err != nil {
		log.Fatal(err)
	}
	app, err := streams.New(plan, streams.Config{AppID: "views", Brokers: []string{"localhost:9092"}, Address: "http://localhost:8080"})
	if err != nil {
		log.Fatal(err)
	}

	views, err := query.Open[string, int64](app, "views", query.Config{})
	if err != nil {
		log.Fatal(err)
	}
	route, err := query.Handler(views)
	if err != nil {
		log.Fatal(err)
	}
	mux := http.NewServeMux()
	mux.Handle("/tables/", route) // GET /tables/views?key=home, and the other instances' reads
	mux.HandleFunc("GET /popular/{page}", func(w http.ResponseWriter, r *http.Request) {
		switch count, _, err := views.Get(r.Context(), r.PathValue("page")); {
		case errors.Is(err, query.ErrRetry):
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		case err != nil:
			http.Error(w, err.Error(), http.StatusInternalServerError)
		default:
			fmt.Fprintln(w, count > 1000)
		}
	})
	go func() { log.Fatal(http.ListenAndServe("localhost:8080", mux)) }()

	if err := app.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

// Read a processor's store, in which each partition keeps its own total.
func ExampleTable_Partition() {
	b, totals := topology.New(), processor.NewStore("totals", serde.String(), serde.Int64())
	sales := kstream.From(b, topology.NewTopic("sales", serde.String(), serde.Int64()))
	processor.ProcessValues(sales, "add-up", func(c *processor.ValueContext[int64], r topology.Record[string, int64]) error {
		total, _ := totals.Get(c, "cents")
		totals.Put(c, "cents", total+r.Value)
		return nil
	}, processor.Uses(totals))
	plan, err := b.Build()
	if err != nil {
		log.Fatal(err)
	}
	app, err := streams.New(plan, streams.Config{AppID: "sales", Brokers: []string{"localhost:9092"}})
	if err != nil {
		log.Fatal(err)
	}

	store, err := query.Open[string, int64](app, "totals", query.Config{})
	if err != nil {
		log.Fatal(err)
	}
	http.HandleFunc("GET /total", func(w http.ResponseWriter, r *http.Request) {
		var sum int64
		partitions, err := store.Partitions()
		for p := int32(0); p < partitions && err == nil; p++ {
			var cents int64
			cents, _, err = store.Partition(p).Get(r.Context(), "cents")
			sum += cents
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, sum)
	})
	go func() { log.Fatal(http.ListenAndServe("localhost:8080", nil)) }()

	if err := app.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func ExampleOpenView() {
	ctx := context.Background()
	prices := topology.NewTopic("prices", serde.String(), serde.Float64())
	view, err := query.OpenView(ctx, prices, query.ViewConfig{Brokers: []string{"localhost:9092"}})
	if err != nil {
		log.Fatal(err)
	}
	defer view.Close()

	for row, err := range view.Prefix(ctx, "fruit/") {
		if err != nil {
			log.Print(err)
			return
		}
		fmt.Println(row.Key, row.Value)
	}
}
