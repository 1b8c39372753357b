package streamstest_test

import (
	"errors"
	"fmt"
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

type (
	textFlow = topology.Stream[string, string]
	textRows = map[string]string
)

var (
	origins, result, echoed = operatortest.Strings("source"), operatortest.Strings("result"), operatortest.Strings("echoed")
	totals                  = operatortest.Numbers("totals")
	lettering               = streams.FailurePolicy{UserError: streams.DeadLetter, Undecodable: streams.DeadLetter}
)

func onTable(declare func(textTable)) *topology.Builder {
	b := topology.New()
	declare(ktable.From(b, origins))
	return b
}

func onStream(declare func(textFlow)) *topology.Builder {
	b := topology.New()
	s := kstream.From(b, origins)
	kstream.To(s, echoed)
	declare(s)
	return b
}

// suffixed fails for one value.
func suffixed(t textTable, suffix, bad string, opts ...topology.Option) textTable {
	return ktable.WithValueSerde(ktable.MapValues(t, func(_, v string) (string, error) {
		if v == bad {
			return "", errors.New("bad value")
		}
		return v + suffix, nil
	}, opts...), serde.String())
}

// sendAll sends each "key=value", or deletes a key that has no value.
func sendAll(t *testing.T, d *streamstest.Driver, pairs ...string) {
	t.Helper()
	for _, pair := range pairs {
		key, value, _ := strings.Cut(pair, "=")
		streamstest.SendRecord(d, origins, topology.Record[string, string]{Key: key, Value: value, NullValue: value == ""})
	}
	operatortest.Must(t, d.Commit())
}

func deploy(t *testing.T, d *streamstest.Driver, b *topology.Builder) {
	t.Helper()
	operatortest.Must(t, d.Restart(operatortest.Build(t, b)))
}

func wantReplay(t *testing.T, d *streamstest.Driver, want admin.ReplayCounts) {
	t.Helper()
	got, err := d.Replay(admin.KeepUndecided)
	operatortest.Must(t, err)
	operatortest.WantEqual(t, got, want)
}

func TestALetterFromBehindARerouteIsReplayedUnlessItsKeyHasHadALaterRecord(t *testing.T) {
	eachSeed(t, 8, func(t *testing.T, seed uint64) {
		release := func(bad string) *topology.Builder {
			return onTable(func(rows textTable) { ktable.To(suffixed(rows, "!", bad), result) })
		}
		d := operatortest.Start(t, release("bad"), streamstest.Config{Seed: seed, OnFailure: lettering})
		sendAll(t, d, "a=1", "b=1", "c=bad", "d=bad")
		d.AddPartitions("source", 7)
		sendAll(t, d, "c=2")
		sendAll(t, d, "a=bad", "b=bad")
		d.AddPartitions("source", 11)
		sendAll(t, d, "b=2")
		deploy(t, d, release(""))
		got, err := d.Replay(admin.KeepUndecided)
		operatortest.Must(t, err)
		operatortest.WantEqual(t, got.Undecided, 0)
		operatortest.WantTable(t, d, result, textRows{"a": "bad!", "b": "2!", "c": "2!", "d": "bad!"})
	})
}

func TestALetterOfAReroutedStreamThatFeedsATableIsUndecided(t *testing.T) {
	release := func(bad string) *topology.Builder {
		return onStream(func(s textFlow) { ktable.To(suffixed(kstream.ToTable(s, "last"), "!", bad), result) })
	}
	d := operatortest.Start(t, release("bad"), streamstest.Config{OnFailure: lettering})
	sendAll(t, d, "a=bad", "b=bad", "c=bad")
	d.AddPartitions("source", 7)
	sendAll(t, d, "a=2", "b=2", "c=2")
	deploy(t, d, release(""))
	wantReplay(t, d, admin.ReplayCounts{Undecided: 3})
	operatortest.WantTable(t, d, result, textRows{"a": "2!", "b": "2!", "c": "2!"})
}

func countingBut(bad string, opts ...topology.Option) *topology.Builder {
	return onStream(func(s textFlow) {
		ktable.To(kstream.Aggregate(kstream.GroupByKey(s, "by-key"), "count", serde.Int64(), func() int64 { return 0 }, func(_, v string, n int64) (int64, error) {
			if v == bad {
				return 0, errors.New("bad value")
			}
			return n + 1, nil
		}, opts...), totals)
	})
}

func TestAReplayDoesNotCountARecordThatABackfillHasCounted(t *testing.T) {
	d := operatortest.Start(t, countingBut("bad"), streamstest.Config{OnFailure: lettering})
	sendAll(t, d, "k=1", "k=bad")
	deploy(t, d, countingBut("worse", topology.Revision(1)))
	operatortest.WantTable(t, d, totals, map[string]int64{"k": 2})
	sendAll(t, d, "k=worse")
	deploy(t, d, countingBut("", topology.Revision(1)))
	wantReplay(t, d, admin.ReplayCounts{Replayed: 1, Undecided: 1})
	operatortest.WantTable(t, d, totals, map[string]int64{"k": 3})
}

func TestAReplayDoesNotRepeatARecordThatFailedOnlyInABackfill(t *testing.T) {
	eachSeed(t, 4, func(t *testing.T, seed uint64) {
		d := operatortest.Start(t, onStream(func(textFlow) {}), streamstest.Config{Seed: seed, OnFailure: lettering})
		sendAll(t, d, "k=1", "k=bad", "k=3")
		deploy(t, d, countingBut("bad"))
		operatortest.WantTable(t, d, totals, map[string]int64{"k": 2})
		operatortest.WantEqual(t, len(d.DeadLetters()), 1)
		deploy(t, d, countingBut("", topology.Revision(1)))
		wantReplay(t, d, admin.ReplayCounts{Undecided: 1})
		operatortest.WantTable(t, d, totals, map[string]int64{"k": 3})
		operatortest.WantWrites(t, d, echoed, "k=1", "k=bad", "k=3")
	})
}

func TestABackfillThatFailsGoesOnOnceTheCauseIsFixed(t *testing.T) {
	d := operatortest.Start(t, onStream(func(textFlow) {}), streamstest.Config{})
	sendAll(t, d, "k=1", "k=bad", "k=3")
	deploy(t, d, countingBut("bad"))
	operatortest.WantError(t, d.Commit(), "read again for a new step", "bad value", "Fix the cause and start again")
	deploy(t, d, countingBut(""))
	operatortest.WantTable(t, d, totals, map[string]int64{"k": 3})
	operatortest.WantWrites(t, d, echoed, "k=1", "k=bad", "k=3")
}

// A key on which the new function fails keeps its old row, and gets its new one after a fix.
func TestAKeyThatFailsInAScanIsHeldBackUntilItCanBeWritten(t *testing.T) {
	for name, stores := range map[string]func(textTable) textTable{
		"from a store":      func(rows textTable) textTable { return ktable.SkipUnchanged(rows, "stored") },
		"into a new store":  nil,
		"through a regroup": regrouped,
	} {
		t.Run(name, func(t *testing.T) {
			eachSeed(t, 6, func(t *testing.T, seed uint64) {
				release := func(revision int, bad string) *topology.Builder {
					return onTable(func(rows textTable) {
						if stores != nil {
							ktable.To(suffixed(stores(rows), fmt.Sprint("/", revision), bad, topology.Revision(revision)), result)
							return
						}
						mapped := suffixed(ktable.SkipUnchanged(rows, "stored"), fmt.Sprint("/", revision), bad, topology.Revision(revision))
						ktable.To(ktable.SkipUnchanged(mapped, "mapped"), result)
					})
				}
				d := operatortest.Start(t, release(0, ""), streamstest.Config{Seed: seed, OnFailure: lettering})
				sendAll(t, d, "a=1", "b=bad", "c=bad")
				deploy(t, d, release(1, "bad"))
				sendAll(t, d, "d=2")
				operatortest.WantEqual(t, len(d.DeadLetters()), 2)
				sendAll(t, d, "c=")
				deploy(t, d, release(1, ""))
				operatortest.WantTable(t, d, result, textRows{"a": "1/1", "b": "bad/1", "d": "2/1"})
			})
		})
	}
}

func regrouped(rows textTable) textTable {
	lists := ktable.Collect(ktable.GroupBy(rows, "by-key", serde.String(), func(key, _ string) (string, bool) { return key, true }), "lists")
	return ktable.MapValues(lists, func(_ string, list []string) (string, error) { return list[0], nil })
}

func TestAStepWhoseHistoryHasExpiredIsRefusedUnlessItStartsFromNow(t *testing.T) {
	eachSeed(t, 4, func(t *testing.T, seed uint64) {
		d := operatortest.Start(t, onStream(func(textFlow) {}), streamstest.Config{Seed: seed})
		sendAll(t, d, "k=1", "k=2")
		operatortest.Must(t, d.Expire("source"))
		operatortest.WantError(t, d.Restart(operatortest.Build(t, countingBut(""))), `topic "source" no longer has all the records`, "topology.FromNow")
		deploy(t, d, countingBut("", topology.FromNow()))
		sendAll(t, d, "k=3")
		operatortest.WantTable(t, d, totals, map[string]int64{"k": 1})

		// The option does not let a later release throw the count away.
		operatortest.WantError(t, d.Restart(operatortest.Build(t, countingBut("", topology.FromNow(), topology.Revision(1)))), "must be built again", "a new name")
		operatortest.WantError(t, d.Restart(operatortest.Build(t, onStream(func(textFlow) {}))), "store count is gone", "Config.RetiredOutputs")
		d.AddPartitions("source", 7)
		sendAll(t, d, "k=4")
		operatortest.WantTable(t, d, totals, map[string]int64{"k": 2})
		operatortest.WantWrites(t, d, echoed, "k=1", "k=2", "k=3", "k=4")
	})
}

func TestAnOutputIsWrittenAgainFromAStoreWhenItsInputHasExpired(t *testing.T) {
	eachSeed(t, 4, func(t *testing.T, seed uint64) {
		release := func(revision int) *topology.Builder {
			return onTable(func(rows textTable) {
				ktable.To(suffixed(regrouped(rows), fmt.Sprint("/", revision), "", topology.Revision(revision)), result)
			})
		}
		d := operatortest.Start(t, release(0), streamstest.Config{Seed: seed})
		sendAll(t, d, "a=1", "b=2")
		operatortest.Must(t, d.Expire("source"))
		deploy(t, d, release(1))
		operatortest.WantTable(t, d, result, textRows{"a": "1/1", "b": "2/1"})
	})
}

func TestAnOutputWithNoStoreAndAnExpiredInputChangesOnlyFromNow(t *testing.T) {
	release := func(revision int, opts ...topology.Option) *topology.Builder {
		return onTable(func(rows textTable) {
			ktable.To(suffixed(rows, fmt.Sprint("/", revision), "", topology.Revision(revision)), result, opts...)
		})
	}
	d := operatortest.Start(t, release(0), streamstest.Config{})
	sendAll(t, d, "a=1", "b=2")
	operatortest.Must(t, d.Expire("source"))
	operatortest.WantError(t, d.Restart(operatortest.Build(t, release(1))), `To "result" must be written again`, "topology.FromNow")
	deploy(t, d, release(1, topology.FromNow()))
	sendAll(t, d, "b=3")
	operatortest.WantTable(t, d, result, textRows{"a": "1/0", "b": "3/1"})
}

// afterEither runs a test with a step after a store, which is scanned, and after an input, which is read again.
func afterEither(t *testing.T, test func(t *testing.T, seed uint64, before func(textTable) textTable)) {
	for name, before := range map[string]func(textTable) textTable{"a store": regrouped, "an input": func(rows textTable) textTable { return rows }} {
		t.Run("after "+name, func(t *testing.T) {
			eachSeed(t, 4, func(t *testing.T, seed uint64) { test(t, seed, before) })
		})
	}
}

func TestAReleaseMayAddReviseAndRemoveExpire(t *testing.T) {
	afterEither(t, func(t *testing.T, seed uint64, before func(textTable) textTable) {
		release := func(revision int, expires bool) *topology.Builder {
			return onTable(func(rows textTable) {
				rows = suffixed(before(rows), fmt.Sprint("/", revision), "", topology.Revision(revision))
				if expires {
					rows = ktable.Expire(rows, "young", time.Hour)
				}
				ktable.To(rows, result)
			})
		}
		d := operatortest.Start(t, release(0, false), streamstest.Config{Seed: seed})
		sendAll(t, d, "old=1", "gone=1")
		operatortest.Must(t, d.AdvanceStreamTime(time.UnixMilli(0).Add(2*time.Hour)))
		sendAll(t, d, "new=2", "gone=")
		for revision := range 2 {
			deploy(t, d, release(revision, true))
			operatortest.Must(t, d.AdvanceStreamTime(time.UnixMilli(0).Add(150*time.Minute)))
			operatortest.WantTable(t, d, result, textRows{"new": fmt.Sprint("2/", revision)})
		}
		deploy(t, d, release(1, false))
		operatortest.WantTable(t, d, result, textRows{"old": "1/1", "new": "2/1"})
	})
}

func TestASuppressThatIsAddedFromNowLeavesTheOutputsRowsAlone(t *testing.T) {
	afterEither(t, func(t *testing.T, seed uint64, before func(textTable) textTable) {
		plain := onTable(func(rows textTable) { ktable.To(before(rows), result) })
		calm := func(opts ...topology.Option) *topology.Builder {
			return onTable(func(rows textTable) {
				ktable.To(ktable.Suppress(ktable.WithValueSerde(before(rows), serde.String()), "calm", time.Second), result, opts...)
			})
		}
		d := operatortest.Start(t, plain, streamstest.Config{Seed: seed})
		sendAll(t, d, "a=1", "b=1")
		sendAll(t, d, "a=2")
		operatortest.Records(t, d, result)
		operatortest.WantError(t, d.Restart(operatortest.Build(t, calm())), `while Suppress "calm" holds them back`, "topology.FromNow")

		deploy(t, d, calm(topology.FromNow()))
		sendAll(t, d, "b=2", "b=3")
		deploy(t, d, calm(topology.FromNow()))
		operatortest.Must(t, d.AdvanceStreamTime(time.UnixMilli(5000)))
		operatortest.WantWrites(t, d, result, "b=3")

		sendAll(t, d, "a=", "c=waits")
		deploy(t, d, plain)
		operatortest.WantTable(t, d, result, textRows{"b": "3", "c": "waits"})
	})
}

func TestFromNowOnAnOutputCostsItNoRowThatCanBeComputedAgain(t *testing.T) {
	for name, added := range map[string]func(textTable) textTable{
		"a repartition": func(rows textTable) textTable { return ktable.Repartition(rows, "moved") },
		"a join": func(rows textTable) textTable {
			return ktable.Join(rows, rows, func(_, v, _ string) (string, error) { return v, nil })
		},
	} {
		t.Run(name, func(t *testing.T) {
			d := operatortest.Start(t, onTable(func(rows textTable) { ktable.To(rows, result) }), streamstest.Config{})
			sendAll(t, d, "a=1", "b=2")
			deploy(t, d, onTable(func(rows textTable) { ktable.To(suffixed(added(rows), "!", ""), result, topology.FromNow()) }))
			operatortest.WantTable(t, d, result, textRows{"a": "1!", "b": "2!"})
		})
	}
}

func TestAWindowedCountGoesOnInItsOpenWindowsWhenItsInputGrows(t *testing.T) {
	eachSeed(t, 6, func(t *testing.T, seed uint64) {
		seconds := topology.Tumbling(time.Second)
		finals := topology.NewTopic("finals", topology.WindowedSerde(serde.String(), seconds), serde.Int64())
		d := operatortest.Start(t, onStream(func(s textFlow) {
			ktable.To(kstream.Count(kstream.WindowBy(kstream.GroupByKey(s, "by-key"), seconds, topology.Grace(0), kstream.FinalResults()), "count"), finals)
		}), streamstest.Config{Seed: seed})
		all := []string{"a=1", "b=1", "c=1", "d=1", "e=1"}
		sendAll(t, d, all...)
		operatortest.Must(t, d.AdvanceStreamTime(time.UnixMilli(1000)))
		sendAll(t, d, all...)
		operatortest.WantEqual(t, len(operatortest.Records(t, d, finals)), len(all))

		d.AddPartitions("source", 7)
		sendAll(t, d, all...)
		streamstest.SendRecord(d, origins, topology.Record[string, string]{Key: "a", Value: "late", Time: time.UnixMilli(1)})
		operatortest.Must(t, d.AdvanceStreamTime(time.UnixMilli(2000)))
		records := operatortest.Records(t, d, finals)
		operatortest.WantEqual(t, len(records), len(all))
		for _, r := range records {
			operatortest.WantEqual(t, [2]int64{r.Key.Start.UnixMilli(), r.Value}, [2]int64{1000, 2})
		}
		operatortest.WantEqual(t, d.Dropped(), map[string]int64{"late": 1})
	})
}

func TestAStepThatNeedsTheOrderOfKeysThatHaveMovedStartsOnlyFromNow(t *testing.T) {
	release := func(reduces bool, opts ...topology.Option) *topology.Builder {
		return onStream(func(s textFlow) {
			byKey := kstream.GroupByKey(s, "by-key")
			ktable.To(kstream.Count(byKey, "count"), totals)
			if reduces {
				ktable.To(kstream.Reduce(byKey, "trail", operatortest.Concat, opts...), result)
			}
		})
	}
	d := operatortest.Start(t, release(false), streamstest.Config{})
	sendAll(t, d, "a=1")
	d.AddPartitions("source", 7)
	sendAll(t, d, "a=2")
	operatortest.WantError(t, d.Restart(operatortest.Build(t, release(true))), "cannot be read again in their order", "topology.FromNow")
	deploy(t, d, release(true, topology.FromNow()))
	sendAll(t, d, "a=3", "a=4")
	operatortest.WantTable(t, d, result, textRows{"a": "3+4"})
	operatortest.WantTable(t, d, totals, map[string]int64{"a": 4})
}

func TestARowThatAFilterDropsSupersedesNoneOnceItsKeysHaveMoved(t *testing.T) {
	eachSeed(t, 8, func(t *testing.T, seed uint64) {
		b := topology.New()
		ktable.To(kstream.ToTable(kstream.Filter(kstream.From(b, origins), func(_, v string) bool { return v != "dropped" }), "last"), result)
		d := operatortest.Start(t, b, streamstest.Config{Seed: seed})
		d.AddPartitions("source", 4)
		operatortest.Must(t, d.Commit())
		d.SendBytes("source", 0, []byte("k"), []byte("kept"))
		d.SendBytes("source", 1, []byte("k"), []byte("dropped"))
		d.Hold("source", 0)
		operatortest.Must(t, d.Commit())
		d.Release("source", 0)
		operatortest.WantTable(t, d, result, textRows{"k": "kept"})
	})
}

func TestATableWhoseKeysHaveMovedCannotAlsoBecomeAStream(t *testing.T) {
	b := topology.New()
	ktable.To(kstream.ToTable(kstream.From(b, origins), "last"), result)
	d := operatortest.Start(t, b, streamstest.Config{})
	d.AddPartitions("source", 4)
	sendAll(t, d, "a=1")
	both := onStream(func(s textFlow) { ktable.To(kstream.ToTable(s, "last"), result) })
	operatortest.WantError(t, d.Restart(operatortest.Build(t, both)), "cannot now be read as a stream", "Config.Generation")
}
