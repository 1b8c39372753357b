package main

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/weirstreams/weir/internal/workload"
)

func TestResultsShowMediansRatiosAndNoFigureForAFailure(t *testing.T) {
	took := func(seconds ...int64) (runs []outcome) {
		for _, n := range seconds {
			elapsed := time.Duration(n) * time.Second
			runs = append(runs, outcome{records: 1_200_000, figures: figures{elapsed, usage{2 * elapsed, n * 1e8}}})
		}
		return runs
	}
	var out strings.Builder
	printResults(&out, "typical", workload.Typical(1_000_000), []series{
		{contender{name: "weir"}, took(30, 10, 12)},
		{contender{name: "peer", isPeer: true}, took(60, 50, 80)},
		{contender{name: "lossy", isPeer: true}, append(took(1, 1), outcome{failure: errors.New("5 lost children")})},
	})
	const want = `
typical: 100,000 parents, 1,000,000 children, 1,200,000 records, seed 0; medians of 3 runs

program   records/s                     time     CPU       peak memory
weir      100,000 (40,000 to 120,000)   12.0 s   24.0 s    1,200 MB
peer      20,000 (15,000 to 24,000)     60.0 s   120.0 s   6,000 MB
lossy     FAILED                        -        -         -

weir runs at 5.0 times the speed of peer
lossy, run 3: 5 lost children
`
	if out.String() != want {
		t.Errorf("got:%s\nwant:%s", &out, want)
	}
}

func TestMedianOfAnEvenCountIsBetweenTheMiddleTwo(t *testing.T) {
	runs := series{runs: []outcome{{figures: figures{elapsed: 4 * time.Second}}, {figures: figures{elapsed: time.Second}}}}
	if got := runs.median(outcome.seconds); got != 2.5 {
		t.Errorf("got %v, want 2.5", got)
	}
}
