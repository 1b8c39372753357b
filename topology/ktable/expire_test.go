package ktable_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/ktable"
)

var (
	fresh        = operatortest.Strings("fresh")
	onePartition = streamstest.Config{Partitions: 1}
)

func expiring(millis int, opts ...topology.Option) *topology.Builder {
	b := topology.New()
	ktable.To(ktable.Expire(ktable.From(b, children), "recent", time.Duration(millis)*time.Millisecond, opts...), fresh)
	return b
}

func TestRowExpiresWithATombstoneAtItsDeadline(t *testing.T) {
	d := operatortest.Start(t, expiring(10), onePartition)
	streamstest.SendRecord(d, children, recordAt("a", "1", 100))
	streamstest.SendRecord(d, children, recordAt("b", "1", 101))
	streamstest.SendRecord(d, children, recordAt("b", "2", 109))
	operatortest.WantTable(t, d, fresh, map[string]string{"a": "1", "b": "2"})
	operatortest.Records(t, d, fresh)
	streamstest.SendRecord(d, children, recordAt("c", "∅", 115))
	operatortest.WantEqual(t, operatortest.Records(t, d, fresh), []topology.Record[string, string]{{Key: "a", NullValue: true, Time: time.UnixMilli(110)}})
}

func TestUpdateThatIsTooOldDeletesItsRowEvenAfterARestart(t *testing.T) {
	d := operatortest.Start(t, expiring(10), onePartition)
	streamstest.SendRecord(d, children, recordAt("a", "new", 100))
	operatortest.WantWrites(t, d, fresh, "a=new")
	operatortest.Must(t, d.Restart(operatortest.Build(t, expiring(10))))
	streamstest.SendRecord(d, children, recordAt("a", "old", 90))
	streamstest.SendRecord(d, children, recordAt("b", "old", 90))
	operatortest.WantWrites(t, d, fresh, "a=∅")
	operatortest.WantEqual(t, d.Dropped(), map[string]int64{"expired on arrival": 2})
}

func TestNewTimeToLiveAppliesToTheRowsThatAreThere(t *testing.T) {
	d := operatortest.Start(t, expiring(100), onePartition)
	streamstest.SendRecord(d, children, recordAt("a", "1", 100))
	streamstest.SendRecord(d, children, recordAt("b", "1", 150))
	operatortest.WantWrites(t, d, fresh, "a=1", "b=1")
	operatortest.Must(t, d.Restart(operatortest.Build(t, expiring(50))))
	operatortest.WantWrites(t, d, fresh, "a=∅")
}

func TestRowsExpireOnAnIdlePartitionByChoice(t *testing.T) {
	d := operatortest.Start(t, expiring(60_000, topology.AdvanceWhenIdle(time.Second)), onePartition)
	streamstest.Send(d, children, "a", "1")
	operatortest.Must(t, d.AdvanceWallClock(59*time.Second))
	operatortest.WantWrites(t, d, fresh, "a=1")
	operatortest.Must(t, d.AdvanceWallClock(time.Second))
	operatortest.WantWrites(t, d, fresh, "a=∅")
}

func TestOneFutureTimestampNeedNotEmptyTheTable(t *testing.T) {
	d := operatortest.Start(t, expiring(10, topology.MaxTimeJump(5*time.Millisecond)), onePartition)
	streamstest.SendRecord(d, children, recordAt("a", "1", 100))
	streamstest.SendRecord(d, children, recordAt("b", "1", 1e12))
	operatortest.WantWrites(t, d, fresh, "a=1", "b=1")
}

func TestRecordThatIsLeftOutDoesNotRenewItsRow(t *testing.T) {
	b := topology.New()
	ktable.To(ktable.MapValues(ktable.Expire(ktable.From(b, children), "recent", 10*time.Millisecond), func(_, v string) (string, error) {
		if v == "bad" {
			return "", errors.New("bad")
		}
		return v, nil
	}), fresh)
	d := operatortest.Start(t, b, streamstest.Config{Partitions: 1, OnFailure: streams.FailurePolicy{UserError: streams.Skip}})
	streamstest.SendRecord(d, children, recordAt("a", "1", 100))
	streamstest.SendRecord(d, children, recordAt("a", "bad", 109))
	operatortest.WantWrites(t, d, fresh, "a=1")
	streamstest.SendRecord(d, children, recordAt("b", "1", 110))
	operatortest.WantWrites(t, d, fresh, "a=∅", "b=1")
}

func TestExpiredRowsLeaveTheChangelog(t *testing.T) {
	task, kept := operatortest.StartTask(t, operatortest.Plan(t, expiring(2)).Subs[0], task.Env{}), map[string]bool{}
	for offset, pair := range []string{"a=1", "b=1", "a=2", "c=∅", "c=∅"} {
		operatortest.Must(t, task.Process(0, operatortest.Log(int64(offset), pair)...))
		for _, changes := range task.Commit(operatortest.Unlimited).Changes {
			for key, value := range changes.All() {
				kept[string(key)] = true
				if value == nil {
					delete(kept, string(key))
				}
			}
		}
		operatortest.WantEqual(t, len(kept) == 0, offset == 4)
	}
}

func TestExpireEqualsItsBruteForceTwin(t *testing.T) {
	const ttl = 12
	for seed := range 2 * *seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			b, counts := topology.New(), operatortest.Numbers("counts")
			recent := ktable.Expire(ktable.From(b, children), "recent", ttl*time.Millisecond)
			ktable.To(recent, fresh)
			ktable.To(ktable.Count(ktable.GroupBy(recent, "by-value", serde.String(), operatortest.ByValue), "counts"), counts)
			random, partitions := rand.New(rand.NewPCG(seed, 2)), int32(seed/2%3+1)
			d := operatortest.Start(t, b, streamstest.Config{Partitions: partitions, Seed: seed % 2 * seed})

			latest, streamTime := map[string]topology.Record[string, string]{}, int64(0)
			for now := range int64(120) {
				r := recordAt(oneOf(random, keys), oneOf(random, []string{"x", "y", "z", "∅"}), 1+now+random.Int64N(2*ttl))
				streamstest.SendRecord(d, children, r)
				latest[r.Key], streamTime = r, max(streamTime, r.Time.UnixMilli())
				if random.IntN(30) == 0 {
					operatortest.Must(t, d.Restart(operatortest.Build(t, b)))
				}
				if random.IntN(4) > 0 {
					continue
				}
				rows, sizes := map[string]string{}, map[string]int64{}
				for key, r := range latest {
					if !r.NullValue && r.Time.UnixMilli()+ttl > streamTime {
						rows[key] = r.Value
						sizes[r.Value]++
					}
				}
				operatortest.WantTable(t, d, fresh, rows)
				operatortest.WantTable(t, d, counts, sizes)
			}
		})
	}
}

func TestBuildReportsEachMistakeInExpireAndSkipUnchanged(t *testing.T) {
	b := topology.New()
	bare := ktable.MapValues(ktable.From(b, children), func(_, v string) (string, error) { return v, nil })
	ktable.Expire(bare, "recent", 0, topology.Grace(time.Second), topology.MaxTimeJump(-time.Second))
	ktable.SkipUnchanged(bare, "recent", ktable.EveryUpdate())
	_, err := b.Build()
	operatortest.WantError(t, err, "the time to live is 0s", "does not take the option Grace", "MaxTimeJump is -1s", "no serde",
		`SkipUnchanged "recent"`, "taken by Expire", "does not take the option EveryUpdate")
}
