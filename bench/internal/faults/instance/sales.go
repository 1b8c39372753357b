package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

// addSales adds the steps that go by time. It rekeys sales, whose values are "item id",
// counts them by item and second, and gives each the price that its item had at its time.
func addSales(b *topology.Builder, prefix string) {
	topic := func(name string) topology.Topic[string, string] {
		return topology.NewTopic(prefix+name, serde.String(), serde.String())
	}
	byItem := kstream.Rekey(kstream.From(b, topic("sales")), serde.String(), func(_, sale string) (string, bool) {
		item, _, ok := strings.Cut(sale, " ")
		return item, ok
	})

	seconds := kstream.WindowBy(kstream.GroupByKey(byItem, "sales-by-item"), topology.Tumbling(time.Second), topology.Grace(0), kstream.FinalResults())
	counts := ktable.ToStream(kstream.Count(seconds, "sales-per-second"))
	kstream.To(kstream.Map(counts, func(w topology.Windowed[string], n int64) (string, string, error) {
		return fmt.Sprint(w.Key, "@", w.Start.UnixMilli()), fmt.Sprint(n), nil
	}), topic("counts"))

	type pricedSale struct{ sale, price string }
	priced := kstream.LeftJoinTable(byItem, ktable.From(b, topic("prices")), "with-price", func(_, sale, price string, found bool) (pricedSale, error) {
		if !found {
			price = "none"
		}
		return pricedSale{sale, price}, nil
	})
	kstream.To(kstream.Map(priced, func(item string, p pricedSale) (string, string, error) {
		return strings.TrimPrefix(p.sale, item+" "), p.price, nil
	}), topic("priced"))
}
