package query_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams/query"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

type counts = query.Table[string, int64]

// A census counts records by key, and knows between which bounds a read must fall: no
// less than a consumer of the output had seen before it began, and no more than was sent.
type census struct {
	f    *fixture
	in   *input[string, string]
	out  topology.Topic[string, int64]
	keys []string

	sent atomic.Int64 // rounds, in each of which every key gets a record
	seen map[string]*atomic.Int64
}

const censusPartitions = 6

func newCensus(f *fixture) *census {
	c := &census{f: f, in: textInput(f, "in", censusPartitions), keys: slices.Sorted(slices.Values(someKeys(24))), seen: map[string]*atomic.Int64{}}
	c.out = topology.NewTopic(f.CreateTopic(f.t, "out", 1, "cleanup.policy=compact"), serde.String(), serde.Int64())
	for _, key := range c.keys {
		c.seen[key] = new(atomic.Int64)
	}
	consumer, err := kgo.NewClient(kgo.SeedBrokers(f.Brokers...), kgo.ConsumeTopics(c.out.Name()), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	f.check(err)
	f.t.Cleanup(consumer.Close)
	f.repeat(func(ctx context.Context) {
		consumer.PollFetches(ctx).EachRecord(func(r *kgo.Record) {
			count, _ := serde.Int64().Decode(r.Value)
			c.seen[string(r.Key)].Store(count)
		})
	})
	return c
}

// repeat calls step in the background until stop is called, or the test ends.
func (f *fixture) repeat(step func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(f.t.Context())
	var done sync.WaitGroup
	done.Go(func() {
		for ctx.Err() == nil {
			step(ctx)
		}
	})
	stop = func() {
		cancel()
		done.Wait()
	}
	f.t.Cleanup(stop)
	return stop
}

func (c *census) define(b *topology.Builder) {
	byKey := kstream.GroupBy(kstream.From(b, c.in.Topic), "by-key", serde.String(), func(key, _ string) (string, bool) { return key, true })
	ktable.To(kstream.Count(byKey, "counts"), c.out)
}

func (c *census) node(name string) (*node, *counts) {
	n := c.f.node(name, c.define)
	table := open[string, int64](n, "counts")
	return n.start(), table
}

func (c *census) feed() {
	c.sent.Add(1)
	c.in.send("v", c.keys...)
}

func (c *census) awaitStable() {
	c.f.t.Helper()
	kafkatest.Eventually(c.f.t, "the output has every round", func() bool {
		return !slices.ContainsFunc(c.keys, func(key string) bool { return c.seen[key].Load() < c.sent.Load() })
	})
}

// judgeGet returns an error that is not ErrRetry for a wrong answer.
func (c *census) judgeGet(ctx context.Context, table *counts, key string) error {
	least := c.seen[key].Load()
	count, found, err := table.Get(ctx, key)
	if most := c.sent.Load(); err == nil && (count < least || count > most || found != (count > 0)) {
		return fmt.Errorf("wrong answer: key %s is %d (found: %v), and must be from %d to %d", key, count, found, least, most)
	}
	return err
}

func (c *census) judgeScan(rows iter.Seq2[topology.Pair[string, int64], error]) error {
	least, got := map[string]int64{}, map[string]int64{}
	for _, key := range c.keys {
		least[key] = c.seen[key].Load()
	}
	all, err := collect(rows)
	for _, row := range all {
		got[row.Key] += row.Value
	}
	for _, key := range c.keys {
		if most := c.sent.Load(); err == nil && (got[key] < least[key] || got[key] > most) {
			return fmt.Errorf("wrong answer: a scan has key %s at %d, and it must be from %d to %d", key, got[key], least[key], most)
		}
	}
	return err
}

func TestKafkaAQueryDuringRebalancesGetsARightAnswerOrRetry(t *testing.T) {
	f := setup(t)
	f.config.Standbys, f.queries.Timeout = 1, 300*time.Millisecond
	c := newCensus(f)
	var answers, retries atomic.Int64
	pace := time.NewTicker(5 * time.Millisecond)
	defer pace.Stop()
	var stops []func()
	join := func(name string) (*node, *counts) {
		n, table := c.node(name)
		stops = append(stops, f.repeat(func(ctx context.Context) {
			<-pace.C
			err := c.judgeGet(ctx, table, c.keys[rand.N(len(c.keys))])
			if err == nil && rand.N(4) == 0 {
				err = c.judgeScan(table.All(ctx))
			}
			switch {
			case err == nil:
				answers.Add(1)
			case errors.Is(err, query.ErrRetry):
				retries.Add(1)
			case ctx.Err() == nil:
				t.Errorf("at %s: %v", name, err)
			}
		}))
		return n, table
	}
	defer func() {
		for _, stop := range stops {
			stop()
		}
		t.Logf("%d answers and %d retries over %d rounds", answers.Load(), retries.Load(), c.sent.Load())
	}()
	stops = append(stops, f.repeat(func(ctx context.Context) {
		<-pace.C
		c.sent.Add(1)
		var records []*kgo.Record
		for _, key := range c.keys {
			records = append(records, c.in.record(key, "v"))
		}
		if err := f.Client.ProduceSync(context.WithoutCancel(ctx), records...).FirstErr(); err != nil {
			t.Error(err)
		}
	}))
	goesOn := func(tables ...*counts) {
		t.Helper()
		shares(f, c.keys, len(tables), tables...)
		answered, counted := answers.Load(), c.sent.Load()
		kafkatest.Eventually(t, "reads and commits go on", func() bool {
			return answers.Load() > answered+30 && !slices.ContainsFunc(c.keys, func(key string) bool { return c.seen[key].Load() <= counted })
		})
	}

	a, atA := join("a")
	goesOn(atA)
	b, atB := join("b")
	_, atC := join("c")
	goesOn(atA, atB, atC)

	// Its own handle is still read while it is cut off, and when it comes back.
	_, thaw := a.hold(false, func(kmsg.Key) bool { return true })
	a.expel()
	goesOn(atB, atC)
	thaw()
	goesOn(atA, atB, atC)

	b.stop()
	goesOn(atA, atC)

	a.hold(false, func(kmsg.Key) bool { return true })
	a.server.Close()
	a.expel()
	goesOn(atC)
}

// The stale handle plants the fault, an owner that answers unchecked, for the judges to find.
func TestKafkaAZombieSaysRetryWhereItsStoresWouldSayNotFound(t *testing.T) {
	f := setup(t)
	c := newCensus(f)
	zombie, table := c.node("zombie")
	wantEqual(t, "at first", len(listed(f, table.All(t.Context()))), 0)
	// A commit that was still to come would fail, and the zombie would close its stores.
	kafkatest.Eventually(t, "every task has committed its first checkpoint", func() bool {
		offsets, err := f.Admin.FetchOffsets(t.Context(), f.config.AppID)
		return err == nil && len(offsets.Sorted()) == 2*censusPartitions
	})

	// It hears neither of records nor, once its group's own heartbeat hangs, of rebalances.
	var deaf atomic.Bool
	zombie.hold(false, func(kind kmsg.Key) bool { return kind == kmsg.Fetch || kind == kmsg.Heartbeat && !deaf.Swap(true) })
	kafkatest.Eventually(t, "its heartbeat hangs", deaf.Load)
	zombie.expel()
	_, heir := c.node("heir")
	wantEqual(t, "at the heir", len(listed(f, heir.All(t.Context()))), 0)
	c.feed()
	c.awaitStable()

	for _, err := range []error{c.judgeGet(t.Context(), table, "k1"), c.judgeScan(table.All(t.Context()))} {
		if !errors.Is(err, query.ErrRetry) {
			t.Errorf("got %v, want ErrRetry", err)
		}
	}
	wantError(t, c.judgeGet(t.Context(), table.Stale(), "k1"), "wrong answer", "found: false")
	wantError(t, c.judgeScan(table.Stale().All(t.Context())), "wrong answer")
}

func TestKafkaAReadShowsACommitExactlyWhenKafkaHasIt(t *testing.T) {
	f := setup(t)
	f.queries.Timeout = 200 * time.Millisecond
	in, out := textInput(f, "in", 1), textInput(f, "out", 1)
	n := f.node("a", func(b *topology.Builder) {
		rows := ktable.From(b, in.Topic)
		ktable.Materialize(rows, "rows")
		ktable.To(rows, out.Topic)
	}).start()
	table := open[string, string](n, "rows")
	in.send("old", "other")
	reaches(f, table, "other", "old")
	view, err := query.OpenView(t.Context(), out.Topic, query.ViewConfig{Brokers: f.Brokers, Logger: f.config.Logger})
	f.check(err)
	defer view.Close()

	for key, committed := range map[string]bool{"unsent": false, "unanswered": true} {
		end, release := n.hold(committed, func(kind kmsg.Key) bool { return kind == kmsg.EndTxn })
		in.send("new", key)
		kafkatest.Eventually(t, "the commit is held up", func() bool { return end.held.Load() > 0 })
		if committed {
			reaches(f, view.Table, key, "new")
		} else {
			wantEqual(t, "in the view", shown(f, view.Table, key), "none")
		}
		if value, found, err := table.Get(t.Context(), key); !errors.Is(err, query.ErrRetry) {
			t.Errorf("%s: got %q, %v, %v; want ErrRetry", key, value, found, err)
		}
		wantEqual(t, "stale", shown(f, table.Stale(), key), "none")
		wantEqual(t, "a key that is not in the commit", shown(f, table, "other"), "old")
		release()
		reaches(f, table, key, "new")
	}
}

func TestKafkaAStandbyAnswersForASilentOwnerOnlyIfAllowed(t *testing.T) {
	f := setup(t)
	f.config.Standbys = 1
	c := newCensus(f)
	a, atA := c.node("a")
	_, atB := c.node("b")
	_, atC := c.node("c")
	shares(f, c.keys, 3, atA, atB, atC)
	c.feed()
	c.awaitStable()

	a.server.Close()
	for _, table := range []*counts{atB, atC} {
		kafkatest.Eventually(t, "the copies have every key", func() bool { return c.judgeScan(table.Stale().All(t.Context())) == nil })
		if err := c.judgeScan(table.All(t.Context())); !errors.Is(err, query.ErrRetry) {
			t.Errorf("got %v, want ErrRetry", err)
		}
	}
}

func TestKafkaATaskThatIsRestoringSaysRetry(t *testing.T) {
	f := setup(t)
	c := newCensus(f)
	first, _ := c.node("first")
	c.feed()
	c.awaitStable()
	first.stop()
	first.expel()

	changelog := f.config.AppID + "-counts-changelog"
	topics, err := f.Admin.ListTopics(t.Context(), changelog)
	f.check(err)
	id := topics[changelog].ID
	second := c.f.node("second", c.define)
	table := open[string, int64](second, "counts")
	restore, release := second.hold(false, func(kind kmsg.Key) bool { return kind == kmsg.Fetch })
	restore.mention = id[:]
	second.start()
	kafkatest.Eventually(t, "the restore is held up", func() bool { return restore.held.Load() > 0 })
	for _, table := range []*counts{table, table.Stale()} {
		if err := c.judgeGet(t.Context(), table, "k1"); !errors.Is(err, query.ErrRetry) {
			t.Errorf("got %v, want ErrRetry", err)
		}
	}
	release()
	wantEqual(t, "afterwards", shown(f, table, "k1"), "1")
}
