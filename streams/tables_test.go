package streams_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/ktable"
)

// Values here are a group's letter and a number, such as "g8".
func groupOf(_, v string) (string, bool) { return v[:1], v[0] != '_' }

func numberOf(v string) int64 {
	n, _ := strconv.ParseInt(v[1:], 10, 64)
	return n
}

func sum(g ktable.Grouped[string, string]) topology.Table[string, int64] {
	return ktable.Aggregate(g, "sums", serde.Int64(), func() int64 { return 0 },
		func(_, v string, total int64) (int64, error) { return total + numberOf(v), nil },
		func(_, v string, total int64) (int64, error) { return total - numberOf(v), nil })
}

func (f *fixture) grouped(b *topology.Builder, pick func(_, v string) (string, bool)) ktable.Grouped[string, string] {
	return ktable.GroupBy(ktable.From(b, f.topic("in")), "groups", serde.String(), pick)
}

func (f *fixture) wantHistory(topic, want string) {
	f.t.Helper()
	if got := f.history(topic); got != want {
		f.t.Errorf("%s holds %q, want %q", topic, got, want)
	}
}

func TestKafkaAnEditWithinAGroupIsOneUpdate(t *testing.T) {
	f := setup(t, 1)
	f.send("in", "a=g1", "b=g2")
	app := f.start(func(b *topology.Builder) { writeText(f, sum(f.grouped(b, groupOf)), "out") })
	app.reaches("out", map[string]string{"g": "3"})
	before := f.history("out")
	f.send("in", "a=g8")
	app.reaches("out", map[string]string{"g": "10"})
	f.wantHistory("out", before+" g=10")
	app.stop()
}

func TestKafkaARetractionUsesThePriceThatWasAdded(t *testing.T) {
	f := setup(t, 1)
	f.CreateTopic(t, "prices", 1)
	define := func(b *topology.Builder) {
		amounts := ktable.Join(ktable.From(b, f.topic("in")), ktable.From(b, f.topic("prices")),
			func(_, line, price string) (string, error) {
				return fmt.Sprint("g", numberOf(line)*numberOf(price)), nil
			})
		writeText(f, sum(ktable.GroupBy(ktable.WithValueSerde(amounts, serde.String()), "groups", serde.String(), groupOf)), "out")
	}
	for _, step := range [][3]string{{"k=_2", "k=_5", "10"}, {"k=_3", "k=_7", "21"}} {
		f.send("prices", step[1])
		f.send("in", step[0])
		app := f.start(define)
		app.reaches("out", map[string]string{"g": step[2]})
		app.stop()
	}
}

func TestKafkaAGroupThatLosesItsLastRowIsDeleted(t *testing.T) {
	f := setup(t, 2)
	app := f.start(func(b *topology.Builder) { writeText(f, ktable.Count(f.grouped(b, groupOf), "counts"), "out") })
	f.send("in", "c1=P0")
	app.reaches("out", map[string]string{"P": "1"})
	f.send("in", "c1")
	app.reaches("out", nil)
	f.wantHistory("out", "P=1 P")
	app.stop()
}

func TestKafkaARowLeavesItsOldGroupUnderANewGroupingFunction(t *testing.T) {
	f := setup(t, 2)
	for _, parent := range []string{"P1", "P2"} {
		f.send("in", "c1=same")
		app := f.start(func(b *topology.Builder) {
			writeText(f, ktable.Collect(f.grouped(b, func(_, _ string) (string, bool) { return parent, true }), "lists"), "out")
		})
		app.reaches("out", map[string]string{parent: "[same]"})
		app.stop()
	}
}

func TestKafkaKeysUnderTwoHeadersMeetThoughNoInstanceSeesBoth(t *testing.T) {
	f := setup(t, 2)
	f.CreateTopic(t, "other", 2)
	read := func(b *topology.Builder, name string) topology.Table[string, string] {
		return ktable.From(b, topology.NewTopic[string](f.Prefix+name, framed{serde.String()}, serde.String(),
			topology.PartitionedBy(topology.NewPartitioner("by id", func(key []byte, n int32) int32 { return int32(key[4]) % n }))))
	}
	both := func(_, l, r string) (string, error) { return l + r, nil }
	define := func(b *topology.Builder) { writeText(f, ktable.Join(read(b, "in"), read(b, "other"), both), "out") }
	first := f.start(define)
	first.logs("total=2")
	f.config.StateDir = t.TempDir()
	second := f.start(define)
	second.logs("total=1")
	f.produce([]*kgo.Record{
		{Topic: f.Prefix + "in", Partition: 1, Key: []byte("\x00\x00\x00\x00\x01k"), Value: []byte("l")},
		{Topic: f.Prefix + "other", Partition: 0, Key: []byte("\x00\x00\x00\x00\x02k"), Value: []byte("r")},
	}, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	first.settles("out", map[string]string{"k": "lr"})
	second.stop()
}

func TestKafkaARowUnderANewSchemaIDReplacesTheOldOne(t *testing.T) {
	f := setup(t, 3)
	app := f.start(func(b *topology.Builder) {
		rows := ktable.From(b, topology.NewTopic[string](f.Prefix+"in", framed{serde.String()}, serde.String()))
		writeText(f, ktable.Count(ktable.GroupBy(rows, "groups", serde.String(), groupOf), "counts"), "out")
	})
	for i, group := range []string{"P", "Q", "R"} {
		var rows []string
		for _, row := range numbered(20, group+"0") {
			rows = append(rows, fmt.Sprintf("\x00\x00\x00\x00%c%s", i+1, row))
		}
		f.send("in", rows...)
		app.settles("out", map[string]string{group: "20"})
	}
	app.stop()
}

// framed is a key serde whose bytes start with a schema id.
type framed struct{ plain serde.Serde[string] }

func (f framed) Append(dst []byte, key string) ([]byte, error) {
	return f.plain.Append(append(dst, 0, 0, 0, 0, 1), key)
}
func (f framed) Decode(src []byte) (string, error) { return f.plain.Decode(src[5:]) }
func (f framed) AppendCanonical(dst []byte, key string) ([]byte, error) {
	return f.plain.Append(dst, key)
}
func (f framed) DecodeCanonical(src []byte) (string, error) { return f.plain.Decode(src) }

// everyOperator has each table operator feed a topic of its own.
func (f *fixture) everyOperator(b *topology.Builder) {
	rows, parents := ktable.From(b, f.topic("in")), ktable.From(b, f.topic("parents"))
	odd := ktable.Filter(rows, func(_, v string) bool { return numberOf(v)%2 == 1 })
	groups := ktable.GroupBy(rows, "groups", serde.String(), groupOf)
	lists, counts := ktable.Collect(groups, "lists"), ktable.Count(groups, "counts")
	writeText(f, ktable.Repartition(odd, "moved"), "odd")
	writeText(f, ktable.Join(parents, sum(groups), func(_, p string, total int64) (string, error) { return fmt.Sprint(p, total), nil }), "inner")
	writeText(f, ktable.LeftJoin(parents, lists, func(_, p string, list []string, _ bool) (string, error) { return fmt.Sprint(p, list), nil }), "left")
	writeText(f, ktable.OuterJoin(parents, counts, func(_, p string, _ bool, n int64, _ bool) (string, error) { return fmt.Sprint(p, n), nil }), "outer")
}

func batchOfEveryOperator(rows, parents map[string]string) map[string]map[string]string {
	want := map[string]map[string]string{"odd": {}, "inner": {}, "left": {}, "outer": {}}
	lists, sums := map[string][]string{}, map[string]int64{}
	for _, key := range slices.Sorted(maps.Keys(rows)) {
		if numberOf(rows[key])%2 == 1 {
			want["odd"][key] = rows[key]
		}
		if group := rows[key][:1]; group != "_" {
			lists[group], sums[group] = append(lists[group], rows[key]), sums[group]+numberOf(rows[key])
			want["outer"][group] = fmt.Sprint("", len(lists[group]))
		}
	}
	for key, p := range parents {
		want["left"][key], want["outer"][key] = fmt.Sprint(p, lists[key]), fmt.Sprint(p, len(lists[key]))
		if len(lists[key]) > 0 {
			want["inner"][key] = fmt.Sprint(p, sums[key])
		}
	}
	return want
}

func TestKafkaEveryTableEqualsItsBatchTwinOnceDrained(t *testing.T) {
	for seed := range uint64(2) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			f := setup(t, 3)
			f.CreateTopic(t, "parents", 2)
			random := rand.New(rand.NewPCG(seed, 0))
			change := func(topic string, table map[string]string, keys string) {
				var records []string
				for range random.IntN(6) {
					key := string(keys[random.IntN(len(keys))])
					table[key] = fmt.Sprint(string("PQR_"[random.IntN(4)]), random.IntN(10))
					records = append(records, key+"="+table[key])
					if random.IntN(4) == 0 {
						records[len(records)-1] = key
						delete(table, key)
					}
				}
				f.send(topic, records...)
			}
			rows, parents := map[string]string{}, map[string]string{}
			app := f.start(f.everyOperator)
			for step := range 12 {
				change("in", rows, "abcde")
				change("parents", parents, "PQR")
				if step%4 == 3 {
					app.stop()
					if random.IntN(2) == 0 {
						f.config.StateDir = t.TempDir()
					}
					app = f.start(f.everyOperator)
				}
				for topic, want := range batchOfEveryOperator(rows, parents) {
					app.reaches(topic, want)
				}
			}
			app.stop()
		})
	}
}
