package combined_test

import (
	"testing"
	"time"

	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

func TestAnAggregatesFutureTimeMovesAnExpiryOnlyOnce(t *testing.T) {
	b := topology.New()
	counts := kstream.Count(kstream.GroupByKey(kstream.From(b, in), "by-key"), "counts")
	ktable.To(ktable.Expire(counts, "recent", 500*time.Millisecond, topology.MaxTimeJump(100*time.Millisecond)), out)

	d := start(t, b)
	sendAt(d, "young", 0, 1)
	sendAt(d, "odd", 0, 1e12)
	for millis := range int64(6) {
		sendAt(d, "odd", 0, 2+millis)
	}
	operatortest.Must(t, d.Commit())
	rows, err := streamstest.Table(d, out)
	operatortest.Must(t, err)
	operatortest.WantEqual(t, rows, map[string]int64{"young": 1, "odd": 7})
}

func add(_ string, a, b int64) (int64, error) { return a + b, nil }

func TestAVersionWaitsForTheStreamAndALookupBeyondBothIsCounted(t *testing.T) {
	b, prices := topology.New(), topology.NewTopic("prices", serde.String(), serde.Int64())
	table := ktable.From(b, prices, topology.Versioned(10*time.Millisecond))
	kstream.To(kstream.JoinTable(kstream.From(b, in), table, "priced", add, topology.Grace(10*time.Millisecond)), out)

	d := start(t, b)
	for _, millis := range []int64{1, 7, 30} {
		streamstest.SendRecord(d, prices, topology.Record[string, int64]{Key: "a", Time: time.UnixMilli(millis)})
	}
	sendAt(d, "a", 1, 5)
	sendAt(d, "z", 1, 31)
	wantValues(t, d, 1)
	sendAt(d, "a", 2, 5)
	wantValues(t, d)
	operatortest.WantEqual(t, d.Dropped(), map[string]int64{"looked up past the history": 1, "no row": 1})
}

func TestAReleaseMayNotStartToLookUpASuppressedTable(t *testing.T) {
	release := func(looksUp bool) *topology.Builder {
		b := topology.New()
		s := kstream.From(b, in)
		calm := ktable.Suppress(kstream.ToTable(s, "latest"), "calm", time.Millisecond)
		if looksUp {
			kstream.ForEach(kstream.JoinTable(s, calm, "seen", add), func(string, int64) error { return nil })
		}
		return b
	}
	operatortest.WantError(t, start(t, release(false)).Restart(operatortest.Build(t, release(true))), `JoinTable "seen" would look up a table that is being filled`)
}
