package query_test

import (
	"cmp"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

func TestKafkaTheRankingsOfABacklogAreExactAndLeaveTheirStore(t *testing.T) {
	type (
		minute = topology.Windowed[string]
		ranked = []topology.Pair[string, int64]
	)
	const minutes, pages = 30, 12
	f := setup(t)
	clicks, start := textInput(f, "clicks", 4), time.Date(2024, time.May, 1, 0, 0, 0, 0, time.UTC)
	pageAt := func(m, rank int) string { return fmt.Sprint("page-", (m+rank)%pages) }
	var records []*kgo.Record
	click := func(page string, m int) {
		r := clicks.record(fmt.Sprint("user-", len(records)), page)
		r.Timestamp, records = start.Add(time.Duration(m)*time.Minute), append(records, r)
	}
	for m := range minutes {
		for rank := range pages {
			for range pages - rank {
				click(pageAt(m, rank), m)
			}
		}
	}
	click("the one that closes the last minute", minutes)
	clicks.produce(records...)

	n := f.node("a", func(b *topology.Builder) {
		byPage := kstream.GroupBy(kstream.From(b, clicks.Topic), "by-page", serde.String(), func(_, page string) (string, bool) { return page, true })
		views := kstream.Count(kstream.WindowBy(byPage, topology.Tumbling(time.Minute), topology.Grace(0), kstream.FinalResults()), "views")
		ktable.Materialize(ktable.Top(views, "top", 2, cmp.Compare[int64]), "rankings")
	}).start()
	rankings, unfinished := open[minute, ranked](n, "rankings"), open[minute, ranked](n, "top")
	fills(f, rankings, minutes)
	for m, row := range listed(f, rankings.All(t.Context())) {
		wantEqual(t, "the minute", row.Key.Start, start.Add(time.Duration(m)*time.Minute))
		wantEqual(t, "its ranking", fmt.Sprint(row.Value), fmt.Sprint(ranked{{Key: pageAt(m, 0), Value: pages}, {Key: pageAt(m, 1), Value: pages - 1}}))
	}
	fills(f, unfinished, 0)
}
