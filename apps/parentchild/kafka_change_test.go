//go:build integration

package main

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/weirstreams/weir/bench/workload"
	"github.com/weirstreams/weir/serde/avro"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

func init() {
	styles["one-collection"] = oneCollectionStyle
	styles["two-collections"] = twoCollectionsStyle
	styles["totals"] = totalsStyle
}

// oneCollectionStyle leaves a tenth of the children out of the output, so the next release has
// most families to write again.
func oneCollectionStyle(b *topology.Builder, t topics) {
	lists := ktable.Collect(ktable.GroupBy(ktable.From(b, t.children()), "by-parent", t.ids(), parentOf), "children-of")
	joinParents(b, t, ktable.MapValues(lists, func(_ string, children []Child) ([]Child, error) {
		return slices.DeleteFunc(slices.Clone(children), func(c Child) bool { return strings.HasSuffix(c.ChildID, "0") }), nil
	}))
}

// twoCollectionsStyle takes the children with even numbers from a second collection. If a family
// is written before that is complete, children drop out of it.
func twoCollectionsStyle(b *topology.Builder, t topics) {
	isEven := func(c Child) bool { return c.ChildID[len(c.ChildID)-1]%2 == 0 }
	children := ktable.From(b, t.children())
	lists := ktable.Collect(ktable.GroupBy(children, "by-parent", t.ids(), parentOf), "children-of")
	evens := ktable.Filter(children, func(_ string, c Child) bool { return isEven(c) })
	evenLists := ktable.Collect(ktable.GroupBy(evens, "even-by-parent", t.ids(), parentOf), "even-children-of")

	joinParents(b, t, ktable.OuterJoin(lists, evenLists, func(_ string, all []Child, _ bool, even []Child, _ bool) ([]Child, error) {
		merged := append(slices.DeleteFunc(slices.Clone(all), isEven), even...)
		slices.SortFunc(merged, func(a, b Child) int { return cmp.Compare(a.ChildID, b.ChildID) })
		return merged, nil
	}))
}

// totalsStyle adds a stream with the parent's running total for each child record, in which the
// workload finds any gap or repeat.
func totalsStyle(b *topology.Builder, t topics) {
	records := kstream.From(b, t.children())
	joinParents(b, t, ktable.Collect(ktable.GroupBy(kstream.ToTable(records, "children"), "by-parent", t.ids(), parentOf), "children-of"))

	sums := avro.Of[workload.Total](t.registry, avro.Schema(workload.TotalSchema))
	totals := kstream.Aggregate(kstream.GroupBy(records, "records-by-parent", t.ids(), parentOf), "totals", sums,
		func() workload.Total { return workload.Total{} },
		func(_ string, c Child, total workload.Total) (workload.Total, error) {
			amount, err := strconv.ParseInt(c.OtherValue[:workload.AmountDigits], 16, 64)
			return workload.Total{Count: total.Count + 1, Sum: total.Sum + amount}, err
		})
	kstream.To(ktable.ToStream(totals, ktable.EveryUpdate()), topology.NewTopic(t.prefix+"totals", t.ids(), sums))
}

func TestKafkaASecondCollectionIsBuiltThroughKills(t *testing.T) {
	t.Parallel()
	r := newChangeTrial(t, workload.Config{NoTotals: true})
	stateDir := t.TempDir()
	first := r.startCaughtUp("one-collection", stateDir)
	r.startFeed()
	r.awaitLive(first)
	r.terminate(first)

	r.finish(r.killInEachStage(nil, "two-collections", stateDir))
}

func TestKafkaTheChildrenGrowFromFourPartitionsToSevenThroughKills(t *testing.T) {
	t.Parallel()
	r := newChangeTrial(t, workload.Config{NoTotals: true, Partitions: 4})
	stateDir := t.TempDir()
	p := r.startCaughtUp("collect", stateDir)
	r.startFeed()
	r.awaitLive(p)
	r.stopFeed()
	if err := r.job.GrowChildren(t.Context(), 7); err != nil {
		t.Fatal(err)
	}
	r.startFeed()

	r.finish(r.killInEachStage(p, "collect", stateDir))
	if at := positions(t, r.c, childrenTopic(r.c)); at[6] <= 0 {
		t.Errorf("the app has read nothing of the last partition: %v", at)
	}
}

func TestKafkaAGenerationTakesOverFromARunningOneThroughKills(t *testing.T) {
	t.Parallel()
	r := newChangeTrial(t, workload.Config{})
	first := r.startCaughtUp("totals", t.TempDir())
	r.startFeed()
	r.awaitLive(first)

	second := r.killInEachStage(nil, "totals", t.TempDir(), "--generation", "2")
	if code := first.exitCode(t); code != 0 || first.logged("another generation has taken over") == 0 {
		t.Errorf("the first generation exited with %d, want 0 and the takeover in its log", code)
	}
	r.finish(second)
}
