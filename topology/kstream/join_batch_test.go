package kstream_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
)

func TestRecordsAtTheVeryEndOfTheWindowPair(t *testing.T) {
	b := topology.New()
	kstream.To(kstream.Join(kstream.From(b, lefts), kstream.From(b, rights), "pairs", kstream.JoinWindow{After: time.Minute}, operatortest.Concat, topology.Grace(0)), joinResults)
	d := operatortest.Start(t, b, streamstest.Config{Partitions: 1})
	sendLeft(d, "a", "first", 0)
	sendLeft(d, "b", "second", 60_000)
	operatortest.WantWrites(t, d, joinResults)
	sendRight(d, "a", "partner", 60_000)
	operatortest.WantWrites(t, d, joinResults, "a=first+partner")
}

func TestARecordWithinTheGraceWaitsForItsPartner(t *testing.T) {
	d := operatortest.Start(t, outerJoinOf(kstream.Within(joinMillis(2)), topology.Grace(joinMillis(10))), streamstest.Config{Partitions: 1})
	sendLeft(d, "other", "newest", 20)
	sendLeft(d, "k", "l", 12)
	operatortest.WantWrites(t, d, joinResults)
	sendRight(d, "k", "r", 12)
	operatortest.WantWrites(t, d, joinResults, "k=l+r")
}

// batchOuterJoin is the definition: each pair within the window, and each record that is in none.
func batchOuterJoin(inputs []joinInput, before, after int64) (results []string) {
	paired := map[joinInput]bool{}
	for _, l := range inputs {
		for _, r := range inputs {
			if !l.right && r.right && l.key == r.key && l.at-before <= r.at && r.at <= l.at+after {
				results = append(results, fmt.Sprint(l.key, "=", l.value, "+", r.value, "@", max(l.at, r.at)))
				paired[l], paired[r] = true, true
			}
		}
	}
	for _, in := range inputs {
		if !paired[in] && in.right {
			results = append(results, fmt.Sprint(in.key, "=+", in.value, "@", in.at))
		} else if !paired[in] {
			results = append(results, fmt.Sprint(in.key, "=", in.value, "+@", in.at))
		}
	}
	return results
}

func TestAJoinOfStreamsThatAreInOrderWithinTheGraceEqualsTheBatchJoin(t *testing.T) {
	for seed := uint64(1); seed <= 60; seed++ {
		random := rand.New(rand.NewPCG(seed, 1))
		before, after, grace := random.Int64N(3), random.Int64N(3), 2*random.Int64N(3)
		b := outerJoinOf(kstream.JoinWindow{Before: joinMillis(before), After: joinMillis(after)}, topology.Grace(joinMillis(grace)))
		d := operatortest.Start(t, b, streamstest.Config{Partitions: 1, Seed: seed})
		var inputs []joinInput
		now := grace
		for i := range 60 {
			now += random.Int64N(4) / 2
			in := joinInput{right: random.IntN(2) == 0, key: string(rune('a' + random.IntN(3))), value: fmt.Sprint(i), at: now - random.Int64N(grace+1)}
			inputs = append(inputs, in)
			in.send(d)
			if random.IntN(2) == 0 {
				operatortest.Must(t, d.Commit())
			}
		}
		sendLeft(d, "end", "", now+100) // it only moves stream time

		var got []string
		for _, r := range operatortest.Records(t, d, joinResults) {
			got = append(got, fmt.Sprint(r.Key, "=", r.Value, "@", r.Time.UnixMilli()))
		}
		want := batchOuterJoin(inputs, before, after)
		slices.Sort(got)
		slices.Sort(want)
		if !slices.Equal(got, want) || d.Dropped()["late"] > 0 {
			t.Fatalf("seed %d: dropped %v\n got %v\nwant %v", seed, d.Dropped(), got, want)
		}
	}
}
