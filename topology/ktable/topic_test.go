package ktable_test

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

func TestTableDropsAndCountsARecordWithoutAKey(t *testing.T) {
	b, out := topology.New(), operatortest.Strings("out")
	ktable.To(ktable.From(b, children), out)
	d := operatortest.Start(t, b, streamstest.Config{})
	streamstest.SendRecord(d, children, topology.Record[string, string]{NullKey: true, Value: "lost"})
	streamstest.Send(d, children, "", "")
	operatortest.WantWrites(t, d, out, "=")
	operatortest.WantEqual(t, d.Dropped(), map[string]int64{"no key": 1})
}

func TestToStreamGivesAKeyOncePerCommitUnlessAskedForEveryUpdate(t *testing.T) {
	for _, c := range []struct {
		opts []topology.Option
		want []string
	}{
		{nil, []string{"k=c"}},
		{[]topology.Option{ktable.EveryUpdate()}, []string{"k=a", "k=∅", "k=c"}},
	} {
		b, out := topology.New(), operatortest.Strings("out")
		changes := ktable.ToStream(ktable.From(b, children), c.opts...)
		kstream.To(changes, out)
		d := operatortest.Start(t, b, streamstest.Config{})
		streamstest.Send(d, children, "k", "a")
		streamstest.Delete(d, children, "k")
		streamstest.Send(d, children, "k", "c")
		operatortest.WantWrites(t, d, out, c.want...)
	}
}

func TestStreamAggregateOfATableDoesNotDependOnWhereCommitsFall(t *testing.T) {
	const updates = 5
	for commits := range 1 << updates { // a bit for each update that a commit follows
		b, out := topology.New(), operatortest.Strings("out")
		counts := ktable.MapValues(ktable.Count(byParent(b), "count"), func(_ string, n int64) (string, error) { return fmt.Sprint(n), nil })
		changes := ktable.ToStream(ktable.WithValueSerde(counts, serde.String()))
		ktable.To(kstream.Reduce(kstream.GroupByKey(changes, "changes"), "history", operatortest.Concat), out)
		d := operatortest.Start(t, b, streamstest.Config{})
		for i := range updates {
			streamstest.Send(d, children, strconv.Itoa(i), "P")
			if commits>>i&1 == 1 {
				operatortest.Must(t, d.Commit())
			}
		}
		operatortest.WantTable(t, d, out, map[string]string{"P": "1+2+3+4+5"})
	}
}
