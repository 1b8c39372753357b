package streamstest_test

import (
	"slices"
	"strconv"
	"testing"

	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

var in, out, counts = operatortest.Strings("in"), operatortest.Strings("out"), operatortest.Numbers("counts")

// counting counts the records of each key, after passing their values through f.
func counting(f func(key, v string) (string, error)) *topology.Builder {
	b := topology.New()
	ktable.To(kstream.Count(kstream.GroupByKey(kstream.MapValues(kstream.From(b, in), f), "by-key"), "count"), counts)
	return b
}

func same(_, v string) (string, error) { return v, nil }

func TestBadArgumentsToNewAreNamed(t *testing.T) {
	built := operatortest.Build(t, counting(same))
	_, err := streamstest.New(nil, streamstest.Config{})
	operatortest.WantError(t, err, "topology is nil", "Build")
	_, err = streamstest.New(built, streamstest.Config{Partitions: -1})
	operatortest.WantError(t, err, "Config.Partitions is -1")
	_, err = streamstest.New(built, streamstest.Config{TopicPartitions: map[string]int32{"in": 0}})
	operatortest.WantError(t, err, "Config.TopicPartitions", `"in"`)
}

func TestNewRefusesWhatAnAppWouldRefuseAtItsStart(t *testing.T) {
	ownInput := streams.FailurePolicy{UserError: streams.DeadLetter, DeadLetterTopic: "in"}
	_, err := streamstest.New(operatortest.Build(t, counting(same)), streamstest.Config{OnFailure: ownInput})
	operatortest.WantError(t, err, `"in"`)
}

func TestTablesWithDifferentPartitionCountsAreJoinedFromTheStart(t *testing.T) {
	b := topology.New()
	ktable.To(ktable.Join(ktable.From(b, in), ktable.From(b, out), operatortest.Concat), result)
	d, want := operatortest.Start(t, b, streamstest.Config{TopicPartitions: map[string]int32{"out": 5}}), textRows{}
	for _, key := range []string{"a", "b", "c", "d", "e", "f"} {
		streamstest.Send(d, in, key, "left")
		streamstest.Send(d, out, key, "right")
		want[key] = "left+right"
	}
	operatortest.WantTable(t, d, result, want)
}

func TestErrorLastsUntilARestartWhichLosesNothing(t *testing.T) {
	d := operatortest.Start(t, counting(func(_, v string) (string, error) {
		_, err := strconv.Atoi(v)
		return v, err
	}), streamstest.Config{})
	streamstest.Send(d, in, "k", "1")
	operatortest.WantWrites(t, d, counts, "k=1")
	streamstest.Send(d, in, "k", "2")
	streamstest.Send(d, in, "k", "three")
	for range 2 {
		operatortest.WantError(t, d.Commit(), "offset 2", "invalid syntax")
	}
	streamstest.Send(d, in, "k", "sent while the app is down")

	operatortest.Must(t, d.Restart(operatortest.Build(t, counting(same))))
	operatortest.WantWrites(t, d, counts, "k=4")
}

func TestRefusedRestartLeavesTheOldReleaseRunning(t *testing.T) {
	d := operatortest.Start(t, counting(same), streamstest.Config{})
	b := topology.New()
	kstream.To(kstream.From(b, in), out)
	operatortest.Must(t, d.Expire("in"))
	operatortest.WantError(t, d.Restart(operatortest.Build(t, b)), "store count is gone")
	streamstest.Send(d, in, "k", "v")
	operatortest.WantWrites(t, d, counts, "k=1")
}

func TestASeedRepeatsWorkTheSameWayForTheSameSeed(t *testing.T) {
	const records = 300
	run := func(seed uint64) (calls []string) {
		d := operatortest.Start(t, counting(func(_, v string) (string, error) {
			calls = append(calls, v)
			return v, nil
		}), streamstest.Config{Seed: seed})
		for i := range records {
			streamstest.Send(d, in, strconv.Itoa(i%2), strconv.Itoa(i))
		}
		operatortest.WantTable(t, d, counts, map[string]int64{"0": records / 2, "1": records / 2})
		return calls
	}
	operatortest.WantEqual(t, len(run(0)), records)
	operatortest.WantEqual(t, len(run(7)) > records, true)
	operatortest.WantEqual(t, run(7), run(7))
	operatortest.WantEqual(t, slices.Equal(run(7), run(8)), false)
}

func looping(keep func(string, int64) bool) *topology.Builder {
	b := topology.New()
	less := kstream.MapValues(kstream.From(b, counts), func(_ string, n int64) (int64, error) { return n - 1, nil })
	kstream.To(kstream.Filter(less, keep), counts)
	return b
}

func TestCommitDrainsALoop(t *testing.T) {
	d := operatortest.Start(t, looping(func(_ string, n int64) bool { return n > 0 }), streamstest.Config{})
	streamstest.Send(d, counts, "k", 3)
	operatortest.WantWrites(t, d, counts, "k=3", "k=2", "k=1")
}

func TestLoopWithNoWayOutIsAnError(t *testing.T) {
	d := operatortest.Start(t, looping(func(string, int64) bool { return true }), streamstest.Config{Partitions: 1})
	streamstest.Send(d, counts, "k", 0)
	operatortest.WantError(t, d.Commit(), "keeps feeding itself")
}

func TestClosedDriverCanBeReadButNotRun(t *testing.T) {
	d := operatortest.Start(t, counting(same), streamstest.Config{})
	streamstest.Send(d, in, "k", "v")
	operatortest.Must(t, d.Commit())
	operatortest.Must(t, d.Close())

	operatortest.WantError(t, d.Commit(), "closed")
	table, err := streamstest.Table(d, counts)
	operatortest.Must(t, err)
	operatortest.WantEqual(t, table, map[string]int64{"k": 1})
}
