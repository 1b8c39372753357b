package combined_test

import (
	"slices"
	"testing"
	"time"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

var (
	in  = topology.NewTopic("in", serde.String(), serde.Int64())
	out = topology.NewTopic("out", serde.String(), serde.Int64())
)

func start(t *testing.T, b *topology.Builder) *streamstest.Driver {
	t.Helper()
	plan, err := b.Build()
	if err != nil {
		t.Fatal(err)
	}
	d, err := streamstest.New(plan, streamstest.Config{Partitions: 1})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = d.Close() })
	return d
}

func sendAt(d *streamstest.Driver, key string, value, millis int64) {
	streamstest.SendRecord(d, in, topology.Record[string, int64]{Key: key, Value: value, Time: time.UnixMilli(millis)})
}

func wantValues(t *testing.T, d *streamstest.Driver, want ...int64) {
	t.Helper()
	if err := d.Commit(); err != nil {
		t.Fatal(err)
	}
	records, err := streamstest.Read(d, out)
	var got []int64
	for _, r := range records {
		got = append(got, r.Value)
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func TestTableThatIsLookedUpBeforeItChangesPassesOnTheNewRow(t *testing.T) {
	b := topology.New()
	changes := ktable.ToStream(ktable.From(b, in))
	positive := kstream.Filter(changes, func(_ string, v int64) bool { return v > 0 })
	counts := kstream.Count(kstream.GroupByKey(changes, "by-key"), "counts")
	joined := kstream.LeftJoinTable(positive, counts, "joined", func(_ string, _, n int64, _ bool) (int64, error) { return n, nil })
	kstream.To(joined, topology.NewTopic("earlier", serde.String(), serde.Int64()))
	ktable.To(counts, out)

	d := start(t, b)
	for i := range int64(3) {
		sendAt(d, "a", 7, i+1)
	}
	wantValues(t, d, 1, 2, 3)
}
