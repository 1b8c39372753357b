package streamstest_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/streams/admin"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

type mapper = func(_, value string) (string, error)

// A repair is a topology whose function first refuses the values with "bug", and then only those with "bad".
type repair struct {
	*streamstest.Driver
	t      *testing.T
	define func(*topology.Builder, mapper)
}

func startRepair(t *testing.T, config streamstest.Config, define func(*topology.Builder, mapper)) repair {
	t.Helper()
	r := repair{t: t, define: define}
	if config.OnFailure.Undecodable == streams.Stop {
		config.OnFailure = deadLetterAll
	}
	d, err := streamstest.New(r.release("bug"), config)
	r.check(err)
	t.Cleanup(func() { r.check(d.Close()) })
	r.Driver = d
	return r
}

func (r repair) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r repair) release(refused string) *topology.Topology {
	b := topology.New()
	r.define(b, refusing(refused))
	built, err := b.Build()
	r.check(err)
	return built
}

// send commits each of some records, given as "key=value" or as "key" for a tombstone.
func (r repair) send(records string) {
	r.t.Helper()
	for record := range strings.FieldsSeq(records) {
		if key, value, ok := strings.Cut(record, "="); ok {
			streamstest.Send(r.Driver, source, key, value)
		} else {
			streamstest.Delete(r.Driver, source, key)
		}
		r.check(r.Commit())
	}
}

func (r repair) fix() { r.check(r.Restart(r.release("bad"))) }

func (r repair) replays(undecided admin.UndecidedAction, want admin.ReplayCounts) {
	r.t.Helper()
	if got, err := r.Replay(undecided); err != nil || got != want {
		r.t.Fatalf("the replay gives %+v (%v), want %+v", got, err, want)
	}
}

func (r repair) wantTable(topic topology.Topic[string, string], want map[string]string) {
	r.t.Helper()
	if got, err := streamstest.Table(r.Driver, topic); err != nil || !maps.Equal(got, want) {
		r.t.Fatalf("%s holds %v (%v), want %v", topic.Name(), got, err, want)
	}
}

func mappedTable(b *topology.Builder, f mapper) {
	ktable.To(ktable.MapValues(ktable.From(b, source), f), sink)
}

func TestReplayGivesEachEventOnceAndOnlyTheLatestRow(t *testing.T) {
	for seed := range uint64(60) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			events, counts := operatortest.Strings("events"), operatortest.Strings("counts")
			r := startRepair(t, streamstest.Config{Seed: seed}, func(b *topology.Builder, f mapper) {
				mappedTable(b, f)
				ktable.To(asText(kstream.Count(kstream.GroupByKey(kstream.MapValues(kstream.From(b, events), f), "by-key"), "n")), counts)
			})
			random, rows, sent := rand.New(rand.NewPCG(seed, 1)), map[string]string{}, map[string]int{}
			for i := range 60 {
				key, value := fmt.Sprint("k", random.IntN(12)), fmt.Sprint([]string{"good", "bug"}[random.IntN(2)], i)
				streamstest.Send(r.Driver, events, key, value)
				sent[key]++
				if rows[key] = value; random.IntN(5) == 0 {
					delete(rows, key)
					r.send(key)
				} else {
					r.send(key + "=" + value)
				}
			}
			letters := len(r.DeadLetters())
			r.fix()
			got, err := r.Replay(admin.KeepUndecided)
			if err != nil || got.Replayed+got.Superseded != int64(letters) || got.Superseded == 0 {
				t.Fatalf("the replay of %d letters gives %+v (%v)", letters, got, err)
			}
			r.fix()
			r.replays(admin.KeepUndecided, admin.ReplayCounts{})

			wantCounts := map[string]string{}
			for key, n := range sent {
				wantCounts[key] = fmt.Sprint(n)
			}
			r.wantTable(sink, rows)
			r.wantTable(counts, wantCounts)
		})
	}
}

func TestARecordThatFailsAgainGetsALetterLikeItsFirst(t *testing.T) {
	r := startRepair(t, streamstest.Config{}, mappedTable)
	r.send("k=1")
	streamstest.SendRecord(r.Driver, source, topology.Record[string, string]{
		Key: "k", Value: "bug,bad", Time: time.UnixMilli(77), Headers: []topology.Header{{Key: "own", Value: []byte("x")}},
	})
	r.check(r.Commit())
	r.fix()
	r.replays(admin.KeepUndecided, admin.ReplayCounts{Failed: 1})
	letters := r.DeadLetters()
	if len(letters) != 2 || fmt.Sprint(letters[0].Headers) != fmt.Sprint(letters[1].Headers) || header(letters[1], "__streams.errors.offset") != "1" {
		t.Fatalf("the letters are %v", letters)
	}

	r.check(r.Restart(r.release("nothing")))
	r.replays(admin.KeepUndecided, admin.ReplayCounts{Replayed: 1})
	if got := operatortest.Records(t, r.Driver, sink); len(got) != 2 || got[1].Value != "bug,bad" || got[1].Time.UnixMilli() != 77 {
		t.Errorf("the output is %v", got)
	}
}

func TestALetterInPartsIsReplayedWhole(t *testing.T) {
	config := streamstest.Config{MaxMessageBytes: map[string]int{"test-dead-letters": 3000}}
	r := startRepair(t, config, mappedTable)
	large := strings.Repeat("bug", 5000)
	r.send("a=" + large + " b=" + large + " b=new")
	if parts := len(r.DeadLetters()); parts < 10 {
		t.Fatalf("the letters have %d parts", parts)
	}
	r.fix()
	r.replays(admin.KeepUndecided, admin.ReplayCounts{Replayed: 1, Superseded: 1})
	r.wantTable(sink, map[string]string{"a": large, "b": "new"})
}

func TestAnInputThatIsReadBothWaysGivesAnOldLetterOnlyToItsStream(t *testing.T) {
	r := startRepair(t, streamstest.Config{}, func(b *topology.Builder, f mapper) {
		records := kstream.WithValueSerde(kstream.MapValues(kstream.From(b, source), f), serde.String())
		kstream.To(records, second)
		ktable.To(kstream.ToTable(records, "latest"), sink)
	})
	r.send("a=bug a=new b=bug")
	r.fix()
	r.replays(admin.KeepUndecided, admin.ReplayCounts{Replayed: 2})
	r.wantTable(sink, map[string]string{"a": "new", "b": "bug"})
	if got := byKey(t, r.Driver, "second")["a"]; !slices.Equal(got, []string{"new", "bug"}) {
		t.Errorf("the stream has %v", got)
	}
}

func TestReplayKeepsALetterThatMayBeSupersededUntilTheUserDecides(t *testing.T) {
	same := func(key, _ string) (string, bool) { return key, true }
	for name, define := range map[string]func(topology.Stream[string, string], mapper) topology.Stream[string, string]{
		"filtered": func(s topology.Stream[string, string], f mapper) topology.Stream[string, string] {
			return kstream.Filter(kstream.MapValues(s, f), func(_, _ string) bool { return true })
		},
		"rekeyed": func(s topology.Stream[string, string], f mapper) topology.Stream[string, string] {
			return kstream.Rekey(kstream.MapValues(s, f), serde.String(), same)
		},
		"repartitioned": func(s topology.Stream[string, string], f mapper) topology.Stream[string, string] {
			return kstream.MapValues(kstream.Repartition(s, "moved"), f)
		},
	} {
		for action, want := range map[admin.UndecidedAction]string{admin.SkipUndecided: "new", admin.ReplayUndecided: "bug"} {
			t.Run(name+"/"+string(action), func(t *testing.T) {
				r := startRepair(t, streamstest.Config{}, func(b *topology.Builder, f mapper) {
					ktable.To(kstream.ToTable(kstream.WithValueSerde(define(kstream.From(b, source), f), serde.String()), "latest"), sink)
				})
				r.send("k=bug k=new")
				r.fix()
				for range 2 {
					r.replays(admin.KeepUndecided, admin.ReplayCounts{Undecided: 1})
					r.wantTable(sink, map[string]string{"k": "new"})
				}
				r.replays(action, map[string]admin.ReplayCounts{"new": {Superseded: 1}, "bug": {Replayed: 1}}[want])
				r.wantTable(sink, map[string]string{"k": want})
			})
		}
	}
}

func TestRowsThatFailedInOneEnvelopeAreEachReplayed(t *testing.T) {
	r := startRepair(t, streamstest.Config{Partitions: 1}, func(b *topology.Builder, f mapper) {
		records := kstream.From(b, source)
		kstream.To(records, second)
		kstream.To(kstream.MapValues(kstream.Repartition(records, "moved"), f), sink)
	})
	for _, value := range []string{"bug1", "good", "bug2"} {
		streamstest.Send(r.Driver, source, "k", value)
	}
	r.check(r.Commit())
	r.fix()
	r.replays(admin.KeepUndecided, admin.ReplayCounts{Replayed: 2})
	if got, before := byKey(t, r.Driver, "sink")["k"], byKey(t, r.Driver, "second")["k"]; !slices.Equal(got, []string{"good", "bug1", "bug2"}) || len(before) != 3 {
		t.Errorf("the output is %v, and the one before the repartition %v", got, before)
	}
}

func TestAReplayedEventCountsInAnOpenWindowAndIsLateForAClosedOne(t *testing.T) {
	timed := topology.NewTopic("source", serde.String(), serde.String(), topology.TimeFrom(func(r topology.Record[string, string]) (time.Time, error) {
		var seconds int64
		_, err := fmt.Sscanf(r.Value, "%d", &seconds)
		return time.Unix(seconds, 0), err
	}))
	r := startRepair(t, streamstest.Config{}, func(b *topology.Builder, f mapper) {
		events := kstream.WithValueSerde(kstream.MapValues(kstream.From(b, timed), f), serde.String())
		all := kstream.GroupBy(events, "all", serde.String(), func(_, _ string) (string, bool) { return "all", true })
		counts := kstream.Count(kstream.WindowBy(all, topology.Tumbling(time.Minute), topology.Grace(0), kstream.FinalResults()), "counts")
		kstream.To(kstream.Map(ktable.ToStream(counts), func(w topology.Windowed[string], n int64) (string, string, error) {
			return fmt.Sprint(w.Start.Unix()), fmt.Sprint(n), nil
		}), sink)
	})
	r.send("a=1 b=2bug a=61 b=62bug a=70")
	r.fix()
	r.replays(admin.KeepUndecided, admin.ReplayCounts{Replayed: 2})
	r.send("a=200")
	r.wantTable(sink, map[string]string{"0": "1", "60": "3"})
	if late := r.Dropped()["late"]; late != 1 {
		t.Errorf("%d records were late, want 1", late)
	}
}

func TestAReplayedRecordMakesItsAsyncCall(t *testing.T) {
	r := startRepair(t, streamstest.Config{Seed: 1}, func(b *topology.Builder, f mapper) {
		kstream.To(kstream.MapConcurrent(kstream.From(b, source), "calls", 4, func(_ context.Context, k, v string) (string, error) { return f(k, v) }), sink)
	})
	r.send("k=bug1 k=good k=bug,bad k=bug2")
	r.fix()
	r.replays(admin.KeepUndecided, admin.ReplayCounts{Replayed: 2, Failed: 1})
	if got := byKey(t, r.Driver, "sink")["k"]; !slices.Equal(got, []string{"good", "bug1", "bug2"}) {
		t.Errorf("the output is %v", got)
	}
}
