package streams_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

// A replayJob goes by time after a rekey. It reads the stream "in" and perhaps the topic
// "other", each in time order, and writes every result once to "out". None has any grace.
type replayJob struct {
	generate func(d *dayOfInput) (in, other []dated)
	define   func(f *fixture, b *topology.Builder, in topology.Stream[string, string])

	// batch gives the results as "key=value".
	batch func(in, other []dated) []string
}

var replayJobs = map[string]replayJob{
	"windowed count":    {generateClicks, defineClickCounts, batchClickCounts},
	"stream-table join": {generateSalesAndPrices, definePricedSales, batchPricedSales},
	"stream join":       {generateOrdersAndPayments, definePaidOrders, batchPaidOrders},
}

// A dated is an input record. Its value is "subject id padding", and the jobs rekey by the subject.
type dated struct {
	key, subject string
	id           int
	at           int64 // ms
	deleted      bool
}

// With this a million records are larger than the app's memory.
var replayPadding = strings.Repeat("x", 150)

func (d dated) value() []byte {
	if d.deleted {
		return nil
	}
	return fmt.Append(nil, d.subject, " ", d.id, " ", replayPadding)
}

func subjectIn(_, value string) (string, bool) {
	subject, _, ok := strings.Cut(value, " ")
	return subject, ok
}

func idIn(value string) string { return strings.SplitN(value, " ", 3)[1] }

// A dayOfInput spreads some records evenly over a day that has passed.
type dayOfInput struct {
	*rand.Rand
	records int
	start   int64
	skewed  bool // 99% of a stream's records have one key, and so one partition
}

// record returns the one with a number, about one of some subjects. No two numbers have the same time.
func (d *dayOfInput) record(n, subjects int) dated {
	user := d.IntN(10_000)
	if d.skewed && d.IntN(100) > 0 {
		user = 0
	}
	return dated{
		key: "user" + strconv.Itoa(user), subject: "s" + strconv.Itoa(d.IntN(subjects)), id: n,
		at: d.start + int64(n)*(24*time.Hour).Milliseconds()/int64(d.records),
	}
}

func generateClicks(d *dayOfInput) (clicks, _ []dated) {
	for n := range d.records {
		clicks = append(clicks, d.record(n, d.records/5000))
	}
	return clicks, nil
}

func defineClickCounts(f *fixture, _ *topology.Builder, clicks topology.Stream[string, string]) {
	byPage := kstream.GroupBy(clicks, "by-page", serde.String(), subjectIn)
	minutes := kstream.WindowBy(byPage, topology.Tumbling(time.Minute), topology.Grace(0), kstream.FinalResults())
	kstream.To(kstream.Map(ktable.ToStream(kstream.Count(minutes, "counts")), func(w topology.Windowed[string], n int64) (string, string, error) {
		return fmt.Sprint(w.Key, "@", w.Start.UnixMilli()), fmt.Sprint(n), nil
	}), f.topic("out"))
}

// batchClickCounts leaves out the minute of the latest click, which nothing closes.
func batchClickCounts(clicks, _ []dated) (results []string) {
	minuteOf := func(d dated) int64 { return d.at - d.at%time.Minute.Milliseconds() }
	counts := map[string]int{}
	for _, click := range clicks {
		if minuteOf(click) < minuteOf(clicks[len(clicks)-1]) {
			counts[fmt.Sprint(click.subject, "@", minuteOf(click))]++
		}
	}
	for window, n := range counts {
		results = append(results, fmt.Sprint(window, "=", n))
	}
	return results
}

// generateSalesAndPrices makes a tenth of the records changes of a price, and a tenth of those deletions.
func generateSalesAndPrices(d *dayOfInput) (sales, prices []dated) {
	for n := range d.records {
		r := d.record(n, d.records/200)
		if d.IntN(10) > 0 {
			sales = append(sales, r)
			continue
		}
		r.key, r.deleted = r.subject, d.IntN(10) == 0
		prices = append(prices, r)
	}
	return sales, prices
}

func definePricedSales(f *fixture, b *topology.Builder, sales topology.Stream[string, string]) {
	byItem := kstream.Rekey(sales, serde.String(), subjectIn)
	kstream.To(kstream.JoinTable(byItem, ktable.From(b, f.topic("other")), "priced", func(_, sale, price string) (string, error) {
		return idIn(sale) + "+" + idIn(price), nil
	}), f.topic("out"))
}

func batchPricedSales(sales, prices []dated) (results []string) {
	histories := bySubject(prices)
	for _, sale := range sales {
		price := dated{deleted: true}
		for _, change := range histories[sale.subject] {
			if change.at < sale.at {
				price = change
			}
		}
		if !price.deleted {
			results = append(results, fmt.Sprint(sale.subject, "=", sale.id, "+", price.id))
		}
	}
	return results
}

// generateOrdersAndPayments pays nine orders in ten, 20 s later. One more payment, an hour
// after all else and in one partition alone, closes the windows of the last orders.
func generateOrdersAndPayments(d *dayOfInput) (orders, payments []dated) {
	for n := 0; n < d.records; n++ {
		order := d.record(n, d.records/20)
		orders = append(orders, order)
		if d.IntN(10) > 0 {
			n++
			payment := d.record(n, 1)
			payment.subject, payment.at = order.subject, order.at+(20*time.Second).Milliseconds()
			payments = append(payments, payment)
		}
	}
	return orders, append(payments, d.record(d.records*25/24, 1))
}

func definePaidOrders(f *fixture, b *topology.Builder, orders topology.Stream[string, string]) {
	payments := kstream.From(b, f.topic("other"))
	kstream.To(kstream.LeftJoin(kstream.Rekey(orders, serde.String(), subjectIn), kstream.Rekey(payments, serde.String(), subjectIn),
		"paid", kstream.Within(time.Minute), func(_, order, payment string, paid bool) (string, error) {
			if !paid {
				return idIn(order) + " unpaid", nil
			}
			return idIn(order) + "+" + idIn(payment), nil
		}, topology.Grace(0)), f.topic("out"))
}

func batchPaidOrders(orders, payments []dated) (results []string) {
	byAccount := bySubject(payments)
	for _, order := range orders {
		partners := slices.DeleteFunc(slices.Clone(byAccount[order.subject]), func(payment dated) bool {
			return max(payment.at-order.at, order.at-payment.at) > time.Minute.Milliseconds()
		})
		for _, payment := range partners {
			results = append(results, fmt.Sprint(order.subject, "=", order.id, "+", payment.id))
		}
		if len(partners) == 0 {
			results = append(results, fmt.Sprint(order.subject, "=", order.id, " unpaid"))
		}
	}
	return results
}

func bySubject(records []dated) map[string][]dated {
	groups := map[string][]dated{}
	for _, r := range records {
		groups[r.subject] = append(groups[r.subject], r)
	}
	return groups
}
