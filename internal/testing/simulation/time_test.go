package simulation

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
	"github.com/weirstreams/weir/topology/processor"
)

// Views counts each page's views in final windows, after a rekey. It also sets two timers
// for each view, by event time and by the wall clock.
type views struct{ n int }

func newViews() job { return &views{} }

const windowMillis, timerMillis = 1000, 700

func (*views) define(b *topology.Builder) {
	seconds := topology.Tumbling(windowMillis * time.Millisecond)
	byPage := kstream.GroupBy(kstream.From(b, topic("views")), "by-page", serde.String(), func(_, page string) (string, bool) { return page, true })
	counts := kstream.Count(kstream.WindowBy(byPage, seconds, topology.Grace(0), kstream.FinalResults()), "counts")
	named := kstream.Map(ktable.ToStream(counts), func(w topology.Windowed[string], n int64) (string, string, error) {
		return fmt.Sprint(w.Key, w.Start.UnixMilli()), strconv.FormatInt(n, 10), nil
	})
	kstream.To(named, topic("counts"))

	type context = processor.Context[string, string]
	byEvents, byWall := processor.NewTimer("by-events", processor.StreamTime, serde.String()), processor.NewTimer("by-wall", processor.WallClock, serde.String())
	forward := func(value string) func(*context, string, time.Time) error {
		return func(c *context, key string, _ time.Time) error {
			c.Forward(key, value)
			return nil
		}
	}
	fired := processor.Process(kstream.From(b, topic("reminders")), "remind", func(c *context, r topology.Record[string, string]) error {
		byEvents.Set(c, r.Key, r.Time.Add(timerMillis*time.Millisecond))
		byWall.Set(c, r.Key, c.WallTime().Add(time.Second))
		return nil
	}, processor.OnTimer(byEvents, forward("events")), processor.OnTimer(byWall, forward("wall")))
	kstream.To(fired, topic("fired"))
}

func (v *views) draw(random *rand.Rand) record {
	v.n++
	return record{topic: []string{"views", "views", "reminders"}[random.IntN(3)], key: strconv.Itoa(v.n), value: parents[random.IntN(len(parents))]}
}

func (v *views) probe() []record {
	v.n++
	return []record{{topic: "views", key: "last", value: "P"}, {topic: "reminders", key: strconv.Itoa(v.n), value: "P"}}
}

func latestTime(records []record) (latest int64) {
	for _, r := range records {
		latest = max(latest, r.time)
	}
	return latest
}

func (*views) check(read func(string) []record) error {
	counts, now := map[string]int{}, latestTime(read("views"))
	for _, r := range read("views") {
		if start := r.time - r.time%windowMillis; start+windowMillis <= now {
			counts[fmt.Sprint(r.value, start)]++
		}
	}
	var closed, due []string
	for window, n := range counts {
		closed = append(closed, fmt.Sprint(window, "=", n))
	}
	for _, r := range read("reminders") {
		due = append(due, r.key+"=wall")
		if r.time+timerMillis <= latestTime(read("reminders")) {
			due = append(due, r.key+"=events")
		}
	}
	return errors.Join(wantOnce(read, "counts", closed), wantOnce(read, "fired", due))
}

// wantOnce checks that an output has each of some records once, and no other.
func wantOnce(read func(string) []record, output string, want []string) error {
	var got []string
	for _, r := range read(output) {
		got = append(got, r.key+"="+r.value)
	}
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		return fmt.Errorf("wrong output: %s has %v, and the batch gives %v", output, got, want)
	}
	return nil
}

// Prices joins each order, after a rekey, to its product's price as of the order's time.
type prices struct{ n int }

func newPrices() job { return &prices{} }

func (*prices) define(b *topology.Builder) {
	byProduct := kstream.Rekey(kstream.From(b, topic("orders")), serde.String(), func(_, order string) (string, bool) { return order[:1], true })
	kstream.To(kstream.JoinTable(byProduct, ktable.From(b, topic("prices")), "priced",
		func(_, order, price string) (string, error) { return order + "@" + price, nil }), topic("priced"))
}

func (p *prices) order(product string) record {
	p.n++
	return record{topic: "orders", key: strconv.Itoa(p.n), value: fmt.Sprint(product, p.n)}
}

func (p *prices) draw(random *rand.Rand) record {
	product := parents[random.IntN(len(parents))]
	order := p.order(product)
	if random.IntN(2) == 0 {
		return record{topic: "prices", key: product, value: order.key}
	}
	return order
}

func (p *prices) probe() (records []record) {
	for _, product := range parents {
		records = append(records, p.order(product))
	}
	return records
}

func (*prices) check(read func(string) []record) error {
	var want []string
	for _, order := range read("orders") {
		product := order.value[:1]
		earlier := slices.DeleteFunc(read("prices"), func(r record) bool { return r.time > order.time })
		if price, ok := latest(earlier)[product]; ok {
			want = append(want, product+"="+order.value+"@"+price)
		}
	}
	return wantOnce(read, "priced", want)
}
