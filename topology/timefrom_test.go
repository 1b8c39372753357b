package topology_test

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

// dated returns a topic whose values are their records' times, in milliseconds.
func dated(name string) topology.Topic[string, string] {
	return operatortest.Strings(name, topology.TimeFrom(func(r topology.Record[string, string]) (time.Time, error) {
		switch {
		case r.NullValue:
			return time.Time{}, nil
		case r.Value == "panic":
			panic("no time")
		}
		ms, err := strconv.ParseInt(r.Value, 10, 64)
		return time.UnixMilli(ms), err
	}))
}

func timesWritten(t *testing.T, d *streamstest.Driver) (times []int64) {
	t.Helper()
	for _, r := range operatortest.Records(t, d, operatortest.Strings("out")) {
		times = append(times, r.Time.UnixMilli())
	}
	return times
}

func TestExtractedTimesOrderTheInputsAndReachTheOutputs(t *testing.T) {
	b := topology.New()
	kstream.To(kstream.Merge(kstream.From(b, dated("a")), kstream.From(b, dated("b"))), operatortest.Strings("out"))
	for seed := range uint64(10) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			d := operatortest.Start(t, b, streamstest.Config{Partitions: 1, Seed: seed})
			for _, ms := range []string{"20", "30", "60"} {
				streamstest.Send(d, dated("a"), "k", ms)
			}
			for _, ms := range []string{"0", "40", "50"} {
				streamstest.Send(d, dated("b"), "k", ms)
			}
			operatortest.WantEqual(t, timesWritten(t, d), []int64{0, 20, 30, 40, 50, 60})
		})
	}
}

func TestTheZeroTimeKeepsTheTimestamp(t *testing.T) {
	b := topology.New()
	ktable.To(ktable.From(b, dated("a")), operatortest.Strings("out"), ktable.EveryUpdate())
	d := operatortest.Start(t, b, streamstest.Config{})
	streamstest.Send(d, dated("a"), "k", "500")
	streamstest.Delete(d, dated("a"), "k")
	operatortest.WantEqual(t, timesWritten(t, d), []int64{500, 2})
}

func TestABadTimeIsItsRecordsFailure(t *testing.T) {
	b := topology.New()
	kstream.To(kstream.From(b, dated("a")), operatortest.Strings("out"))
	for bad, cause := range map[string]string{"soon": "invalid syntax", "-1": "1970 to 9999", "253402300800000": "1970 to 9999", "panic": "no time"} {
		t.Run(bad, func(t *testing.T) {
			run := func(action streams.FailurePolicy) *streamstest.Driver {
				d := operatortest.Start(t, b, streamstest.Config{Partitions: 1, OnFailure: action})
				for _, value := range []string{"10", bad, "20"} {
					streamstest.Send(d, dated("a"), "k", value)
				}
				return d
			}
			operatortest.WantError(t, run(streams.FailurePolicy{Undecodable: streams.Skip}).Commit(), `topic "a" partition 0 offset 1: From "a"`, cause)

			d := run(streams.FailurePolicy{UserError: streams.DeadLetter})
			operatortest.WantEqual(t, timesWritten(t, d), []int64{10, 20})
			operatortest.WantEqual(t, d.Dropped(), map[string]int64{"user error, dead-lettered": 1})
		})
	}
}

func TestARecordThatCannotBeDecodedForItsTimeIsUndecodable(t *testing.T) {
	numbers := topology.NewTopic("a", serde.String(), serde.Int64(),
		topology.TimeFrom(func(r topology.Record[string, int64]) (time.Time, error) { return time.UnixMilli(r.Value), nil }))
	b := topology.New()
	kstream.To(kstream.From(b, numbers), operatortest.Numbers("out"))
	d := operatortest.Start(t, b, streamstest.Config{Partitions: 1, OnFailure: streams.FailurePolicy{Undecodable: streams.Skip}})
	d.SendBytes("a", 0, []byte("k"), []byte("short"))
	streamstest.Send(d, numbers, "k", 7)
	operatortest.WantEqual(t, timesWritten(t, d), []int64{7})
	operatortest.WantEqual(t, d.Dropped(), map[string]int64{"undecodable, skipped": 1})
}

func TestBuildChecksTheFunctionOfTimeFrom(t *testing.T) {
	b := topology.New()
	kstream.From(b, operatortest.Strings("a", topology.TimeFrom[string, string](nil)))
	kstream.From(b, operatortest.Strings("b", topology.TimeFrom(func(topology.Record[string, int]) (time.Time, error) { return time.Time{}, nil })))
	_, err := b.Build()
	operatortest.WantError(t, err, "TimeFrom is nil", "must take a topology.Record[string, string]")
}
