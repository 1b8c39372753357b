package streams_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

// anHourAgo is on a whole minute.
var anHourAgo = time.Now().Add(-time.Hour).Truncate(time.Minute)

// click writes a page's click to a partition of "in", some seconds after anHourAgo.
func (f *fixture) click(partition int32, page string, second int) {
	f.t.Helper()
	r := &kgo.Record{Topic: f.Prefix + "in", Partition: partition, Value: []byte(page), Timestamp: anHourAgo.Add(time.Duration(second) * time.Second)}
	f.produce([]*kgo.Record{r}, kgo.RecordPartitioner(kgo.ManualPartitioner()))
}

func sameValue(_, v string) (string, bool) { return v, true }

// clicksByMinute writes final counts, under the page and the minute since anHourAgo.
func (f *fixture) clicksByMinute(opts ...topology.Option) func(*topology.Builder) {
	return func(b *topology.Builder) {
		byPage := kstream.GroupBy(kstream.From(b, f.topic("in")), "by-page", serde.String(), sameValue)
		minutes := kstream.WindowBy(byPage, topology.Tumbling(time.Minute), append(opts, topology.Grace(0), kstream.FinalResults())...)
		kstream.To(kstream.Map(ktable.ToStream(kstream.Count(minutes, "clicks")), func(k topology.Windowed[string], n int64) (string, string, error) {
			return fmt.Sprint(k.Key, "@", k.Start.Sub(anHourAgo).Minutes()), fmt.Sprint(n), nil
		}), f.topic("out"))
	}
}

// everyWatermark reports whether the app has watermarks, and all of them match.
func (r *run) everyWatermark(match func(streams.WatermarkStatus) bool) bool {
	var all []streams.WatermarkStatus
	for _, task := range r.Status().Tasks {
		all = append(all, task.Watermarks...)
	}
	return len(all) > 0 && !slices.ContainsFunc(all, func(w streams.WatermarkStatus) bool { return !match(w) })
}

func (r *run) watermarksReach(second int) {
	r.f.t.Helper()
	r.until(fmt.Sprint("the watermarks are at second ", second), func() bool {
		return r.everyWatermark(func(w streams.WatermarkStatus) bool {
			return w.Time.Equal(anHourAgo.Add(time.Duration(second) * time.Second))
		})
	})
}

// transaction writes a record, and leaves its transaction open.
func (f *fixture) transaction(r *kgo.Record) (end func(kgo.TransactionEndTry)) {
	client, err := kgo.NewClient(kgo.SeedBrokers(f.Brokers...), kgo.TransactionalID(f.Prefix+"writer"),
		kgo.TransactionTimeout(5*time.Minute), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	f.check(err)
	f.t.Cleanup(client.Close)
	f.check(client.BeginTransaction())
	f.check(client.ProduceSync(f.t.Context(), r).FirstErr())
	return func(how kgo.TransactionEndTry) { f.check(client.EndTransaction(f.t.Context(), how)) }
}

// looks counts the app's questions about its inputs' ends, by which a test can tell that it has had
// time to find partitions idle.
type looks struct {
	count  atomic.Int64
	outage atomic.Bool
}

func (l *looks) dialer() kgo.Opt {
	return beforeEach(kmsg.ListOffsets, func([]byte) error {
		l.count.Add(1)
		if l.outage.Load() {
			return errors.New("Kafka is unavailable")
		}
		return nil
	})
}

func (r *run) looksAgain(l *looks, times int64) {
	r.f.t.Helper()
	until := l.count.Load() + times
	r.until("the app has looked at its inputs again and again", func() bool { return l.count.Load() >= until })
}

func TestKafkaEmptyAndQuietPartitionsFollowTheOthersAndThenAllRests(t *testing.T) {
	f, l := setup(t, 3), &looks{}
	f.config.ClientOptions = []kgo.Opt{l.dialer()}
	f.click(0, "home", 59)
	f.click(1, "home", 10)
	f.click(1, "cart", 60)
	app := f.start(f.clicksByMinute())
	app.reaches("out", map[string]string{"home@0": "2"})
	app.watermarksReach(60)

	app.until("it has caught up", func() bool { return app.Status().CaughtUp && f.drained() })
	app.looksAgain(l, 3)
	commits := app.Status().CommitTime.Count
	app.looksAgain(l, 6)
	if more := app.Status().CommitTime.Count - commits; more > 0 {
		t.Errorf("it ran %d transactions at rest", more)
	}

	f.click(2, "home", 15)
	app.logs("reason=late count=1 mostBehindWatermark=45s")
}

func TestKafkaAnOpenTransactionHoldsTimeBackAndTheStatusSaysWhere(t *testing.T) {
	f, l := setup(t, 2), &looks{}
	f.config.ClientOptions = []kgo.Opt{l.dialer()}
	f.click(1, "home", 1)
	end := f.transaction(&kgo.Record{Topic: f.Prefix + "in", Partition: 1, Value: []byte("home"), Timestamp: anHourAgo.Add(59 * time.Second)})
	f.click(0, "home", 60)
	app := f.start(f.clicksByMinute())
	app.watermarksReach(1)
	app.looksAgain(l, 40)
	if !app.everyWatermark(func(w streams.WatermarkStatus) bool {
		return w.Step == "clicks" && w.Topic == f.Prefix+"in" && w.Partition == 1
	}) {
		t.Errorf("the status has %+v", app.Status().Tasks)
	}
	end(kgo.TryCommit)
	app.reaches("out", map[string]string{"home@0": "2"})
}

func TestKafkaARecordAheadOfTheWallClockMakesNoOtherLateEvenAfterARestart(t *testing.T) {
	f := setup(t, 2)
	f.click(0, "home", 1)
	f.click(0, "stray", 90*60)
	app := f.start(f.clicksByMinute())
	app.watermarksReach(1)
	app.stop()
	app = f.start(f.clicksByMinute())
	f.click(0, "home", 2)
	f.click(0, "cart", 60)
	app.reaches("out", map[string]string{"home@0": "2"})
}

func TestKafkaNothingClosesByIdlenessWhileKafkaIsUnavailable(t *testing.T) {
	f, l := setup(t, 1), &looks{}
	f.config.ClientOptions = []kgo.Opt{l.dialer()}
	// Five seconds of silence would close its window.
	f.click(0, "home", 55)
	app := f.start(f.clicksByMinute(topology.AdvanceWhenIdle(5 * time.Second)))
	app.watermarksReach(55)
	l.outage.Store(true)
	began := time.Now()
	app.until("the outage has outlasted that", func() bool { return time.Since(began) > 6*time.Second })
	l.outage.Store(false)
	f.click(0, "home", 56)
	app.reaches("out", map[string]string{"home@0": "2"})
}

func TestKafkaALiveRecordNeverMissesARowThatWasWrittenJustBefore(t *testing.T) {
	type table = topology.Table[string, string]
	for name, derive := range map[string]func(table) table{
		"in place":      func(rows table) table { return rows },
		"repartitioned": func(rows table) table { return ktable.Repartition(rows, "moved") },
		"regrouped": func(rows table) table {
			lists := ktable.Collect(ktable.GroupBy(rows, "by-value", serde.String(), sameValue), "lists")
			return ktable.MapValues(lists, func(_ string, list []string) (string, error) { return strings.Join(list, ""), nil })
		},
		"foreign key": func(rows table) table {
			return ktable.ForeignKeyJoin(rows, rows, "own", sameValue, func(_, _, right string) (string, error) { return right, nil })
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := setup(t, 3)
			f.CreateTopic(t, "rows", 3)
			app := f.start(func(b *topology.Builder) {
				events := kstream.Rekey(kstream.From(b, f.topic("in")), serde.String(), sameValue)
				kstream.To(kstream.LeftJoinTable(events, derive(ktable.From(b, f.topic("rows"))), "lookups",
					func(_, _, row string, _ bool) (string, error) { return "found " + row, nil }), f.topic("out"))
			})
			client, err := kgo.NewClient(kgo.SeedBrokers(f.Brokers...), kgo.ProducerLinger(0))
			f.check(err)
			defer client.Close()
			want := map[string]string{}
			for i := range 40 {
				key, now := fmt.Sprint("k", i), time.Now()
				f.check(client.ProduceSync(t.Context(), &kgo.Record{Topic: f.Prefix + "rows", Key: []byte(key), Value: []byte(key), Timestamp: now.Add(-2 * time.Millisecond)}).FirstErr())
				f.check(client.ProduceSync(t.Context(), &kgo.Record{Topic: f.Prefix + "in", Key: fmt.Append(nil, i), Value: []byte(key), Timestamp: now}).FirstErr())
				want[key] = "found " + key
				if i%10 == 0 {
					app.reaches("out", want) // by when the table has been idle
				}
			}
			app.reaches("out", want)
		})
	}
}

func TestKafkaARecordWaitsForATransactionThatIsOpenOnItsTable(t *testing.T) {
	f := setup(t, 1)
	rows := f.CreateTopic(t, "rows", 1)
	end := f.transaction(&kgo.Record{Topic: rows, Key: []byte("other"), Value: []byte("row")})
	f.sendAt("rows", "k", "row", -2) // acknowledged, and not yet to be read
	f.sendAt("in", "k", "event", -1)
	app := f.start(f.joiningRows)
	app.logs(`for="a table" topic=` + rows)
	end(kgo.TryCommit)
	app.reaches("out", map[string]string{"k": "event+row"})
}

func TestKafkaATableThatIsNeverQuietDoesNotHoldUpItsStream(t *testing.T) {
	for name, date := range map[string]func(partition int32) time.Time{
		"all rows have one time": func(int32) time.Time { return anHourAgo },
		"one clock is slow":      func(partition int32) time.Time { return time.Now().Add(-time.Duration(partition) * time.Hour) },
	} {
		t.Run(name, func(t *testing.T) {
			f := setup(t, 2)
			rows := f.CreateTopic(t, "rows", 2)
			f.sendAt("rows", "k", "row", -7200)
			client, err := kgo.NewClient(kgo.SeedBrokers(f.Brokers...), kgo.ProducerLinger(0), kgo.RecordPartitioner(kgo.ManualPartitioner()))
			f.check(err)
			var writing sync.WaitGroup
			ctx, stop := context.WithCancel(t.Context())
			defer client.Close()
			defer writing.Wait()
			defer stop()
			writing.Go(func() {
				for i := int32(0); ctx.Err() == nil; i++ {
					client.ProduceSync(ctx, &kgo.Record{Topic: rows, Partition: i % 2, Key: fmt.Append(nil, i%2), Value: []byte("x"), Timestamp: date(i % 2)})
					time.Sleep(10 * time.Millisecond)
				}
			})
			f.sendAt("in", "k", "event", 0)
			app := f.start(func(b *topology.Builder) {
				kstream.To(kstream.LeftJoinTable(kstream.From(b, f.topic("in")), ktable.Repartition(ktable.From(b, f.topic("rows")), "moved"), "lookups",
					func(_, v, row string, _ bool) (string, error) { return v + "+" + row, nil }), f.topic("out"))
			})
			app.logs("msg=ready")
			app.until("the event is joined", func() bool { return f.table("out")["k"] == "event+row" })
		})
	}
}

func TestKafkaAStreamThatIsJoinedAsOfItsTimesCannotBeMovedBack(t *testing.T) {
	f := setup(t, 1)
	f.CreateTopic(t, "rows", 1)
	f.sendAt("in", "k", "event", 0)
	app := f.start(f.joiningRows)
	app.reaches("out", map[string]string{"k": "event+"})
	app.stop()
	f.moveOffset("in", 0)
	if err := f.start(f.joiningRows).fails("was moved from 1 to 0"); !errors.Is(err, streams.ErrIncompatible) {
		t.Error(err)
	}
}
