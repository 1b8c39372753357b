package ktable_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/ktable"
)

var unsuppressed, suppressed = operatortest.Strings("unsuppressed"), operatortest.Strings("suppressed")

func TestSuppressMatchesItsTwin(t *testing.T) {
	type change = topology.Record[string, string]
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			limit := random.Int64N(12)
			b := topology.New()
			ktable.To(ktable.Suppress(ktable.From(b, unsuppressed), "held", time.Duration(limit)*time.Millisecond), suppressed)
			d := operatortest.Start(t, b, streamstest.Config{Seed: seed})

			place := func(key string) int32 { return task.Murmur2.Place([]byte(key), 3) }
			now, since, latest := map[int32]int64{}, map[string]int64{}, map[string]change{}
			var got, want []string
			release := func() {
				for key, first := range since {
					if first+limit <= now[place(key)] {
						want = append(want, fmt.Sprint(latest[key]))
						delete(since, key)
					}
				}
			}
			idle := func() {
				all := max(now[0], now[1], now[2])
				now[0], now[1], now[2] = all, all, all
				release()
			}
			for i := range int64(150) {
				c, at := change{Key: fmt.Sprint(random.IntN(7)), NullValue: random.IntN(4) == 0}, i+random.Int64N(8)
				c.Time = time.UnixMilli(at)
				if !c.NullValue {
					c.Value = []string{"", fmt.Sprint(i)}[random.IntN(2)]
				}
				streamstest.SendRecord(d, unsuppressed, c)
				now[place(c.Key)] = max(now[place(c.Key)], at)
				release()
				if _, waiting := since[c.Key]; !waiting {
					since[c.Key] = at
				}
				latest[c.Key] = c
				release()
				if random.IntN(30) == 0 {
					idle()
					operatortest.Must(t, d.Commit())
					operatortest.Must(t, d.Restart(operatortest.Build(t, b)))
				}
			}
			idle()
			for _, c := range operatortest.Records(t, d, suppressed) {
				got = append(got, fmt.Sprint(c))
			}
			operatortest.WantEqual(t, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
		})
	}
}

func TestAJoinSeesOnlyWhatSuppressHasLetGo(t *testing.T) {
	b, others := topology.New(), operatortest.Strings("others")
	held := ktable.Suppress(ktable.From(b, unsuppressed), "held", time.Second, topology.AdvanceWhenIdle(time.Second))
	ktable.To(ktable.Join(held, ktable.From(b, others), operatortest.Concat), suppressed)
	d := operatortest.Start(t, b, streamstest.Config{})
	streamstest.Send(d, unsuppressed, "k", "old")
	operatortest.Must(t, d.AdvanceWallClock(time.Second))
	streamstest.SendRecord(d, unsuppressed, topology.Record[string, string]{Key: "k", Value: "new", Time: time.UnixMilli(5000)})
	streamstest.Send(d, others, "k", "x")
	operatortest.WantTable(t, d, suppressed, map[string]string{"k": "old+x"})
	operatortest.Must(t, d.AdvanceWallClock(time.Second))
	operatortest.WantTable(t, d, suppressed, map[string]string{"k": "new+x"})
}

func TestASuppressedChangeThatFailsIsPassedOnByTheNextRelease(t *testing.T) {
	release := func(bug error) *topology.Builder {
		b := topology.New()
		ktable.To(ktable.MapValues(ktable.Suppress(ktable.From(b, unsuppressed), "held", 0), func(_, v string) (string, error) { return v, bug }), suppressed)
		return b
	}
	d := operatortest.Start(t, release(errors.New("bug")), streamstest.Config{OnFailure: streams.FailurePolicy{UserError: streams.Skip}})
	streamstest.Send(d, unsuppressed, "k", "v")
	operatortest.WantWrites(t, d, suppressed)
	operatortest.Must(t, d.Restart(operatortest.Build(t, release(nil))))
	operatortest.WantWrites(t, d, suppressed, "k=v")
}

func TestBuildReportsEveryMistakeInSuppress(t *testing.T) {
	b := topology.New()
	mapped := ktable.MapValues(ktable.From(b, unsuppressed), func(_, v string) (string, error) { return v, nil })
	ktable.Suppress(mapped, "unsuppressed", -time.Second, topology.Grace(time.Second))
	_, err := b.Build()
	operatortest.WantError(t, err, "the name is taken", "ktable.WithValueSerde", "the limit is -1s", "does not take the option Grace")
}
