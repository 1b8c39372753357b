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
