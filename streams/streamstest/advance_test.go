package streamstest_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

func TestStreamTimeAdvancesInEveryPartitionAndUpstreamFirst(t *testing.T) {
	type record = topology.Record[string, string]
	leases, notices := operatortest.Strings("leases"), operatortest.Strings("notices")
	b := topology.New()
	live := ktable.Expire(ktable.From(b, leases), "live", time.Second)
	ended := kstream.Transform(ktable.ToStream(live), func(r record) ([]record, error) {
		if !r.NullValue {
			return nil, nil
		}
		return []record{{Key: r.Key, Value: "ended"}}, nil
	})
	recent := kstream.ToTable(kstream.WithValueSerde(kstream.WithKeySerde(ended, serde.String()), serde.String()), "ended")
	ktable.To(ktable.Expire(recent, "recent", time.Second), notices, ktable.EveryUpdate())

	for seed := range uint64(20) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			d := operatortest.Start(t, b, streamstest.Config{Seed: seed})
			streamstest.Send(d, leases, "a", "x")
			streamstest.Send(d, leases, "c", "x")
			operatortest.Must(t, d.AdvanceStreamTime(time.UnixMilli(500)))
			operatortest.WantWrites(t, d, notices)

			operatortest.Must(t, d.AdvanceStreamTime(time.Unix(60, 0)))
			operatortest.WantWrites(t, d, notices, "a=ended", "a=∅", "c=ended", "c=∅")

			operatortest.Must(t, d.Restart(operatortest.Build(t, b)))
			streamstest.Send(d, leases, "b", "in time")
			streamstest.SendRecord(d, leases, record{Key: "d", Value: "too old", Time: time.Unix(30, 0)})
			operatortest.Must(t, d.Commit())
			operatortest.WantEqual(t, d.Dropped(), map[string]int64{"expired on arrival": 1})
		})
	}
}
