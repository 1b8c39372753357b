package faults

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// These are as in instance/sales.go.
const (
	salesTopic, pricesTopic  = "sales", "prices"
	countsTopic, pricedTopic = "counts", "priced"

	windowSize = time.Second
	noPrice    = "none"
)

// A salesChecker has the batch computation over the sales, which it is given in time order, and
// the committed output. Each result is written once, so later output cannot fix a wrong one.
type salesChecker struct {
	mu      sync.Mutex
	records int       // of input
	latest  time.Time // of any sale
	prices  map[string]string
	counts  map[itemWindow]int
	priced  map[string]string   // by sale
	got     map[string][]string // the values of each key, in both outputs
}

type itemWindow struct {
	item  string
	start int64
}

func newSalesChecker() *salesChecker {
	return &salesChecker{prices: map[string]string{}, counts: map[itemWindow]int{}, priced: map[string]string{}, got: map[string][]string{}}
}

func (l *salesChecker) notePrice(item, price string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.records++
	l.prices[item] = price
}

func (l *salesChecker) noteSale(item string, at time.Time) (id string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.records++
	l.latest = at
	l.counts[itemWindow{item, at.Truncate(windowSize).UnixMilli()}]++
	id = "sale-" + strconv.Itoa(len(l.priced))
	l.priced[id] = cmp.Or(l.prices[item], noPrice)
	return id
}

// observe takes each committed output record.
func (l *salesChecker) observe(_ context.Context, r *kgo.Record) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.got[string(r.Key)] = append(l.got[string(r.Key)], string(r.Value))
	return nil
}

// A salesReport compares the outputs that go by time with the batch computation.
type salesReport struct {
	windows, sales int // results that the batch computation has
	input, output  int // records

	missing int // results that may yet come
	short   int // counts that are too low
	doubled int // results that came again, and counts that are too high
	stale   int // prices of another time, and results that are not due

	example string // of what cannot be fixed, if there is any such
}

func (r salesReport) lost() int         { return r.missing + r.short }
func (r salesReport) irreparable() bool { return r.short+r.doubled+r.stale > 0 }
func (r salesReport) ok() bool          { return r.missing == 0 && !r.irreparable() }

func (r salesReport) String() string {
	all := fmt.Sprintf("%d window counts and %d priced sales", r.windows, r.sales)
	if r.ok() {
		return all + ", all exact"
	}
	return fmt.Sprintf("%d missing, %d counted short, %d doubled and %d stale, of %s; for example, %s", r.missing, r.short, r.doubled, r.stale, all, r.example)
}

func (l *salesChecker) report() salesReport {
	l.mu.Lock()
	defer l.mu.Unlock()
	r := salesReport{input: l.records, sales: len(l.priced)}
	due := map[string]bool{}
	// ifWrong is what a single result with another value counts as.
	compare := func(key, want string, ifWrong *int) {
		due[key] = true
		got, fixable := l.got[key], !r.irreparable()
		switch {
		case len(got) == 0:
			r.missing++
		case len(got) > 1:
			r.doubled++
		case got[0] != want:
			*ifWrong++
		default:
			return
		}
		if fixable {
			r.example = fmt.Sprintf("%s has %v, want %s", key, got, want)
		}
	}
	for id, price := range l.priced {
		compare(id, price, &r.stale)
	}
	for w, want := range l.counts {
		if time.UnixMilli(w.start).Add(windowSize).After(l.latest) {
			continue // nothing has closed it
		}
		r.windows++
		key, ifWrong := fmt.Sprint(w.item, "@", w.start), &r.short
		for _, value := range l.got[key] {
			count, _ := strconv.Atoi(value)
			if count > want {
				ifWrong = &r.doubled
			}
		}
		compare(key, strconv.Itoa(want), ifWrong)
	}
	for key, values := range l.got {
		r.output += len(values)
		if !due[key] {
			r.stale++
			r.example = fmt.Sprintf("%s has %v, want nothing", key, values)
		}
	}
	return r
}
