package streamstest_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/weirstreams/weir/internal/flow/flowtest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

func TestStreamTimeAdvancesInEveryPartitionAndUpstreamFirst(t *testing.T) {
	type record = topology.Record[string, string]
	leases, notices := flowtest.Strings("leases"), flowtest.Strings("notices")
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
			d := flowtest.Start(t, b, streamstest.Config{Seed: seed})
			streamstest.Send(d, leases, "a", "x")
			streamstest.Send(d, leases, "c", "x")
			flowtest.Must(t, d.AdvanceStreamTime(time.UnixMilli(500)))
			flowtest.WantWrites(t, d, notices)

			flowtest.Must(t, d.AdvanceStreamTime(time.Unix(60, 0)))
			flowtest.WantWrites(t, d, notices, "a=ended", "a=∅", "c=ended", "c=∅")

			flowtest.Must(t, d.Restart(flowtest.Build(t, b)))
			streamstest.Send(d, leases, "b", "in time")
			streamstest.SendRecord(d, leases, record{Key: "d", Value: "too old", Time: time.Unix(30, 0)})
			flowtest.Must(t, d.Commit())
			flowtest.WantEqual(t, d.Dropped(), map[string]int64{"expired on arrival": 1})
		})
	}
}
