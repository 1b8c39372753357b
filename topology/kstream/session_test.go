package kstream_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

var sessionCounts, lateForSessions = windowTopic("sessions", serde.Int64()), operatortest.Strings("late")

func countSessions(gap int64, opts ...topology.Option) *topology.Builder {
	b := topology.New()
	sessions := kstream.WindowBy(kstream.GroupByKey(kstream.From(b, in), "by-key"), topology.Sessions(millis(gap)), orNoGrace(opts)...)
	ktable.To(kstream.Count(sessions, "counts"), sessionCounts)
	kstream.To(kstream.Late(sessions), lateForSessions)
	return b
}

func TestARecordOfAClosedSessionIsLateAndStartsNoOther(t *testing.T) {
	b := countSessions(10, kstream.FinalResults())
	d := operatortest.Start(t, b, streamstest.Config{Partitions: 1})
	for _, at := range []int64{0, 8, 19, 10, 3, 100} {
		streamstest.SendRecord(d, in, record{Key: "k", Value: "v", Time: time.UnixMilli(at)})
		operatortest.Must(t, d.Commit())
		operatortest.Must(t, d.Restart(operatortest.Build(t, b)))
	}
	operatortest.WantTable(t, d, sessionCounts, map[windowKey]int64{windowOf("k", 0, 8): 2, windowOf("k", 19, 19): 1})
	operatortest.WantEqual(t, d.Dropped(), map[string]int64{"late": 2})
}

// batchSessions is the definition: a key's records, cut wherever two are over a gap apart.
func batchSessions(records []record, gap int64) map[windowKey]int64 {
	times := map[string][]int64{}
	for _, r := range records {
		times[r.Key] = append(times[r.Key], r.Time.UnixMilli())
	}
	sessions := map[windowKey]int64{}
	for key, all := range times {
		slices.Sort(all)
		first := 0
		for i, at := range all {
			if i+1 == len(all) || all[i+1]-at > gap {
				sessions[windowOf(key, all[first], at)] = int64(i + 1 - first)
				first = i + 1
			}
		}
	}
	return sessions
}

func TestSessionsEqualTheBatchSessionsOfTheRecordsThatWereNotLate(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 4))
		gap, grace, next := random.Int64N(7), random.Int64N(5), disorderly(random)
		final := []topology.Option{{}, kstream.FinalResults()}[seed%2]
		d := operatortest.Start(t, countSessions(gap, topology.Grace(millis(grace)), final), streamstest.Config{Partitions: 1, Seed: seed})
		sent, delays := map[string]record{}, map[string]int64{}
		var now int64
		for range 150 {
			r := next()
			now = max(now, r.Time.UnixMilli())
			sent[r.Value], delays[r.Value] = r, now-r.Time.UnixMilli()
			streamstest.SendRecord(d, in, r)
		}
		streamstest.SendRecord(d, in, record{Key: "end", Value: "end", Time: time.UnixMilli(now + 100)})

		for _, r := range operatortest.Records(t, d, lateForSessions) {
			if delays[r.Value] <= grace {
				t.Fatalf("seed %d: %v is within the grace, and was called late", seed, r)
			}
			delete(sent, r.Value)
		}
		got, err := streamstest.Table(d, sessionCounts)
		operatortest.Must(t, err)
		maps.DeleteFunc(got, func(k windowKey, _ int64) bool { return strings.HasPrefix(k.Key, "end") })
		if want := batchSessions(slices.Collect(maps.Values(sent)), gap); !maps.Equal(got, want) {
			t.Fatalf("seed %d, gap %d, grace %d:\n got %v\nwant %v", seed, gap, grace, got, want)
		}
	}
}
