package ktable_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

var seeds = flag.Uint64("seeds", 8, "the number of random runs of each topology; 8 cover both roads at 1 to 4 partitions")

func checkAll(twins ...twin) {
	for _, t := range twins {
		t.check()
	}
}

func checkJoins(left, right twin) {
	checkAll(left.join(right), left.leftJoin(right), right.leftJoin(left), left.outerJoin(right))
}

func TestEachOperatorEqualsItsBatchTwin(t *testing.T) {
	compareAll(t, map[string]func(*world){
		"From":           func(w *world) { w.source().check() },
		"EveryUpdate":    func(w *world) { w.source().groupBy().collect().check(ktable.EveryUpdate()) },
		"Filter":         func(w *world) { w.source().filter().check() },
		"MapValues":      func(w *world) { w.source().mapValues().check() },
		"WithValueSerde": func(w *world) { w.source().withValueSerde().repartition().check() },
		"Count":          func(w *world) { w.source().groupBy().count().check() },
		"Aggregate":      func(w *world) { w.source().groupBy().aggregate().check() },
		"Collect":        func(w *world) { w.source().groupBy().collect().check() },
		"OrderBy":        func(w *world) { w.source().groupBy().collectInOrder().check() },
		"Repartition":    func(w *world) { w.source().repartition().check() },
		"ToTable":        func(w *world) { w.source().throughStream().check() },
		"ToTable moved":  func(w *world) { w.source().rotate().check() },
		"SkipUnchanged":  func(w *world) { w.source().skipUnchanged().check() },
		"Expire":         func(w *world) { w.source().expire().check() },
		"foreign-key joins": func(w *world) {
			left, right := w.source(topology.PartitionedBy(topology.CRC32())), w.source(topology.PartitionedBy(topology.FNV1a()))
			checkAll(left.foreignKeyJoin(right), left.foreignKeyLeftJoin(right))
		},
		"joins in place": func(w *world) { checkJoins(w.source(), w.source()) },
		"joins moved": func(w *world) {
			checkJoins(w.source(topology.PartitionedBy(topology.CRC32())), w.source().repartition())
		},
		"stream aggregates": func(w *world) {
			in := w.input()
			checkAll(w.streamAggregates(in, kstream.From(w.builder, in.topic))...)
		},
	})
}

func TestCompositionsEqualTheirBatchTwins(t *testing.T) {
	compareAll(t, map[string]func(*world){
		"joins of filtered tables":  func(w *world) { checkJoins(w.source().filter(), w.source().mapValues().filter()) },
		"join then regroup":         func(w *world) { w.source().outerJoin(w.source()).groupBy().aggregate().check() },
		"regroup twice":             func(w *world) { w.source().groupBy().collect().groupBy().aggregate().check() },
		"lists of lists":            func(w *world) { w.source().groupBy().collectTwice().check() },
		"unchanged lists skipped":   func(w *world) { checkJoins(w.source(), w.source().groupBy().collect().skipUnchanged()) },
		"foreign keys chained":      func(w *world) { w.source().foreignKeyLeftJoin(w.source()).foreignKeyJoin(w.source()).check() },
		"foreign key regrouped":     func(w *world) { w.source().foreignKeyJoin(w.source()).groupBy().aggregate().check() },
		"foreign key, every update": func(w *world) { w.source().foreignKeyJoin(w.source()).check(ktable.EveryUpdate()) },
		"a table that refers to itself": func(w *world) {
			rows := w.source()
			checkJoins(rows, rows.foreignKeyJoin(rows))
		},
		"one grouping read thrice": func(w *world) {
			g := w.source().groupBy()
			g.count().join(g.aggregate()).join(g.collect()).check()
		},
		"a table and its own regrouping": func(w *world) {
			rows := w.source()
			checkJoins(rows, rows.groupBy().collect())
		},
		"three joins on one Collect": func(w *world) {
			lists := w.source().groupBy().collect()
			checkAll(w.source().leftJoin(lists), w.source().join(lists), w.source().outerJoin(lists))
		},
		"a topic written and read": func(w *world) {
			rows := w.source()
			checkJoins(rows, rows.groupBy().count().throughTopic())
		},
		"a table and the table of its stream": func(w *world) {
			rows := w.source()
			checkJoins(rows, rows.filter().throughStream())
		},
		"eager and lazy roots in one join": func(w *world) {
			checkJoins(w.source().check(ktable.EveryUpdate()), w.source().groupBy().aggregate())
		},
		"stream aggregates of a table": func(w *world) {
			in := w.input()
			rows := twin{w, ktable.From(w.builder, in.topic), in.latest}
			for _, aggregate := range w.streamAggregates(in, ktable.ToStream(rows.repartition().table)) {
				aggregate.leftJoin(rows).check()
			}
		},
	})
}

func TestRandomTopologiesEqualTheirBatchTwins(t *testing.T) {
	unary := []func(twin) twin{
		twin.filter, twin.mapValues, twin.withValueSerde, twin.repartition, twin.throughStream, twin.throughTopic, twin.rotate,
		twin.skipUnchanged, twin.expire,
		func(t twin) twin { return t.check() },
		func(t twin) twin { return t.check(ktable.EveryUpdate()) },
	}
	grouped := []func(grouping) twin{grouping.count, grouping.aggregate, grouping.collect, grouping.collectInOrder, grouping.collectTwice}
	binary := []func(twin, twin) twin{twin.join, twin.leftJoin, twin.outerJoin, twin.foreignKeyJoin, twin.foreignKeyLeftJoin}
	compare(t, 5**seeds, func(w *world, random *rand.Rand) {
		in := w.input()
		pool := []twin{oneOf(random, w.streamAggregates(in, kstream.From(w.builder, in.topic))), w.source(), w.source()}
		for range 8 {
			switch recent := oneOf(random, pool[len(pool)-3:]); random.IntN(5) {
			case 0:
				pool = append(pool, oneOf(random, grouped)(recent.groupBy()))
			case 1, 2:
				pool = append(pool, oneOf(random, unary)(recent))
			default:
				pool = append(pool, oneOf(random, binary)(recent, oneOf(random, pool)))
			}
		}
		checkAll(pool[len(pool)-3:]...)
	})
}

func oneOf[T any](random *rand.Rand, all []T) T { return all[random.IntN(len(all))] }

func compareAll(t *testing.T, topologies map[string]func(*world)) {
	for name, declare := range topologies {
		t.Run(name, func(t *testing.T) { compare(t, *seeds, func(w *world, _ *rand.Rand) { declare(w) }) })
	}
}

// compare runs a topology under each seed, which is in the name of the subtest.
func compare(t *testing.T, seeds uint64, declare func(*world, *rand.Rand)) {
	t.Parallel()
	for seed := range seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			random, w := rand.New(rand.NewPCG(seed, 1)), &world{builder: topology.New()}
			declare(w, random)
			config := streamstest.Config{Partitions: int32(seed/2%4 + 1), Seed: seed % 2 * seed}
			w.run(t, operatortest.Start(t, w.builder, config), random)
		})
	}
}

// run makes many small commits with a large one among them, and now and then
// loses the disk.
func (w *world) run(t *testing.T, d *streamstest.Driver, random *rand.Rand) {
	const commits, large = 20, 80
	built, largeAt := operatortest.Build(t, w.builder), random.IntN(commits)
	for commit := range commits {
		records := 1 + random.IntN(4)
		if commit == largeAt {
			records = large
		}
		for range records {
			in, r := oneOf(random, w.inputs), topology.Record[string, int64]{Key: oneOf(random, keys)}
			r.NullValue = random.IntN(4) == 0
			if !r.NullValue {
				r.Value = random.Int64N(12)
			}
			in.sent = append(in.sent, r)
			streamstest.SendRecord(d, in.topic, r)
		}
		if random.IntN(commits/2) == 0 {
			operatortest.Must(t, d.Restart(built))
		}
		if err := d.Commit(); err != nil {
			t.Fatalf("commit %d: %v\n%s", commit, err, built)
		}
		for _, out := range w.outputs {
			got, err := streamstest.Table(d, out.topic)
			operatortest.Must(t, err)
			if want := out.batch(); !maps.Equal(got, want) {
				t.Fatalf("after commit %d, topic %q has %v and the batch result is %v\n%s", commit, out.topic.Name(), got, want, built)
			}
		}
	}
}
