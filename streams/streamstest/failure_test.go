package streamstest_test

import (
	"context"
	"errors"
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
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

var (
	source, second, sink = operatortest.Strings("source"), operatortest.Strings("second"), operatortest.Strings("sink")

	deadLetterAll = streams.FailurePolicy{Undecodable: streams.DeadLetter, UserError: streams.DeadLetter, Oversized: streams.DeadLetter}
	errRefused    = errors.New("refused")
)

// refuse fails on a value that has the word, by a panic if it ends in "!".
func refuse(word, value string) error {
	if !strings.Contains(value, word) {
		return nil
	}
	if strings.HasSuffix(value, "!") {
		panic("oh no")
	}
	return errRefused
}

func refusing(word string) func(_, value string) (string, error) {
	return func(_, value string) (string, error) { return value, refuse(word, value) }
}

// picky cannot decode a value with "garbage", nor encode one with "unwritable".
type picky struct{ serde.Serde[string] }

func (p picky) Decode(src []byte) (string, error) { return string(src), refuse("garbage", string(src)) }

func (p picky) Append(dst []byte, v string) ([]byte, error) {
	return append(dst, v...), refuse("unwritable", v)
}

func pickyTopic(name string) topology.Topic[string, string] {
	return topology.NewTopic(name, serde.String(), picky{})
}

func header(letter topology.Record[[]byte, []byte], name string) string {
	for _, h := range slices.Backward(letter.Headers) {
		if h.Key == name {
			return string(h.Value)
		}
	}
	return "absent"
}

func asText[V any](t topology.Table[string, V]) topology.Table[string, string] {
	return ktable.MapValues(t, func(_ string, v V) (string, error) { return fmt.Sprint(v), nil })
}

// everything gives each record to every kind of step that has an effect, with
// steps that may fail before, between and after them.
func everything() (b *topology.Builder, tables, events []string) {
	b = topology.New()
	table := func(name string, t topology.Table[string, string], opts ...topology.Option) {
		ktable.To(t, operatortest.Strings(name), opts...)
		tables = append(tables, name)
	}
	records := kstream.From(b, pickyTopic("source"))
	kstream.To(records, operatortest.Strings("copies"))
	byKey := kstream.GroupByKey(records, "by-key")
	counts := kstream.Count(byKey, "counts")
	table("totals", asText(kstream.Count(kstream.GroupBy(records, "by-value", serde.String(), operatortest.ByValue), "value-counts")))
	table("every-count", asText(kstream.Count(byKey, "eager-counts")), ktable.EveryUpdate())
	table("histories", asText(kstream.Aggregate(byKey, "history", serde.JSON[map[int]string](), func() map[int]string { return map[int]string{} },
		func(_, v string, history map[int]string) (map[int]string, error) {
			history[len(history)] = v + strings.Repeat(".", 40)
			return history, refuse("unfoldable", v)
		})))
	table("joined", ktable.LeftJoin(asText(counts), kstream.ToTable(records, "stored"), func(_, l, r string, _ bool) (string, error) { return l + r, nil }))
	latest := kstream.ToTable(records, "passing")
	table("latest", latest)
	table("groups", asText(ktable.Collect(ktable.GroupBy(latest, "regrouped", serde.String(), operatortest.ByValue), "lists")))
	table("mapped", ktable.MapValues(latest, refusing("unmappable")))
	kstream.To(kstream.FlatMap(records, func(k, v string) ([]topology.Pair[string, string], error) {
		return []topology.Pair[string, string]{{Key: k, Value: "1"}, {Key: k, Value: "2"}, {Key: k, Value: v}}, nil
	}), pickyTopic("pairs"))
	return b, tables, []string{"copies", "pairs", "every-count"}
}

func byKey(t *testing.T, d *streamstest.Driver, topic string) map[string][]string {
	values := map[string][]string{}
	for _, r := range operatortest.Records(t, d, operatortest.Strings(topic)) {
		values[r.Key] = append(values[r.Key], r.Value)
	}
	return values
}

func TestARecordThatIsLeftOutIsAsIfNeverSent(t *testing.T) {
	bad := []string{"garbage", "garbage!", "unfoldable", "unfoldable!", "unmappable", "unmappable!", "unwritable", "unwritable!", strings.Repeat("large", 40)}
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 2))
			b, tables, events := everything()
			config := streamstest.Config{Partitions: 2, Seed: seed % 2 * seed, OnFailure: deadLetterAll, MaxMessageBytes: map[string]int{"pairs": 250}}
			d, twin := operatortest.Start(t, b, config), operatortest.Start(t, b, streamstest.Config{Partitions: 2})
			var want []string
			for range 6 {
				for range 1 + random.IntN(60) {
					r := topology.Record[string, string]{Key: fmt.Sprint(random.IntN(3)), Value: fmt.Sprint(random.IntN(4)), NullValue: random.IntN(6) == 0}
					if !r.NullValue && random.IntN(4) == 0 {
						r.Value = bad[random.IntN(len(bad))]
						want = append(want, r.Key+"="+r.Value)
					} else {
						streamstest.SendRecord(twin, source, r)
					}
					streamstest.SendRecord(d, source, r)
				}
				operatortest.Must(t, twin.Commit())
				for _, name := range tables {
					rows, err := streamstest.Table(twin, operatortest.Strings(name))
					operatortest.Must(t, err)
					operatortest.WantTable(t, d, operatortest.Strings(name), rows)
				}
				for _, name := range events {
					operatortest.WantEqual(t, byKey(t, d, name), byKey(t, twin, name))
				}
			}
			var got []string
			for _, letter := range d.DeadLetters() {
				got = append(got, fmt.Sprintf("%s=%s", letter.Key, letter.Value))
			}
			operatortest.WantEqual(t, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
			drops := d.Dropped()
			maps.DeleteFunc(drops, func(reason string, _ int64) bool { return strings.HasSuffix(reason, "dead-lettered") })
			operatortest.WantEqual(t, drops, twin.Dropped())
		})
	}
}

func TestAFailedUpdateLeavesTheKeysEarlierOutputInTheSameCommit(t *testing.T) {
	b := topology.New()
	rows := ktable.From(b, source)
	ktable.To(rows, second)
	ktable.To(ktable.MapValues(rows, refusing("bad")), sink)
	d := operatortest.Start(t, b, streamstest.Config{OnFailure: streams.FailurePolicy{UserError: streams.Skip}})
	for _, pair := range [][2]string{{"a", "1"}, {"a", "bad"}, {"b", "1"}, {"b", "bad!"}, {"b", "2"}} {
		streamstest.Send(d, source, pair[0], pair[1])
	}
	operatortest.WantWrites(t, d, second, "a=1", "b=2")
	operatortest.WantWrites(t, d, sink, "a=1", "b=2")
	operatortest.WantEqual(t, d.Dropped(), map[string]int64{"user error, skipped": 2})
	operatortest.WantEqual(t, len(d.DeadLetters()), 0)
}

func TestEachKindOfFailureHasItsOwnAction(t *testing.T) {
	values := []string{"garbage", "bad", strings.Repeat("large", 40)}
	for lenient, policy := range []streams.FailurePolicy{{Undecodable: streams.Skip}, {UserError: streams.Skip}, {Oversized: streams.Skip}} {
		for kind, value := range values {
			b := topology.New()
			kstream.To(kstream.MapValues(kstream.From(b, pickyTopic("source")), refusing("bad")), sink)
			d := operatortest.Start(t, b, streamstest.Config{OnFailure: policy, MaxMessageBytes: map[string]int{"sink": 200}})
			streamstest.Send(d, source, "k", value)
			if err := d.Commit(); (err == nil) != (kind == lenient) {
				t.Errorf("under %+v, %.10q gave the error %v", policy, value, err)
			}
		}
	}
}

func TestADeadLetterKeepsTheRecordAndNamesTheCause(t *testing.T) {
	b := topology.New()
	kstream.MapValues(kstream.From(b, source), refusing("bad"))
	d := operatortest.Start(t, b, streamstest.Config{OnFailure: deadLetterAll})
	own := []topology.Header{{Key: "trace", Value: []byte{0xff}}, {Key: "trace"}}
	streamstest.SendRecord(d, source, topology.Record[string, string]{NullKey: true, Value: "good"})
	streamstest.SendRecord(d, source, topology.Record[string, string]{NullKey: true, Value: "bad!", Headers: own, Time: time.UnixMilli(77)})
	operatortest.Must(t, d.Commit())

	letter := d.DeadLetters()[0]
	operatortest.WantEqual(t, letter.NullKey, true)
	operatortest.WantEqual(t, string(letter.Value), "bad!")
	operatortest.WantEqual(t, letter.Headers[:2], own)
	for name, want := range map[string]string{
		"__streams.errors.exception": "panic", "__streams.errors.message": "panic: oh no", "__streams.errors.topic": "source",
		"__streams.errors.partition": "0", "__streams.errors.offset": "1", "__weir.errors.reason": "user error", "__weir.errors.timestamp": "77",
	} {
		operatortest.WantEqual(t, header(letter, name), want)
	}
	operatortest.WantError(t, errors.New(header(letter, "__streams.errors.stacktrace")), "streamstest_test.refuse")
	operatortest.WantError(t, errors.New(header(letter, "__weir.errors.step")), "MapValues at failure_test.go")
}

func TestARowPastARepartitionIsLeftOutAloneFromItsEnvelope(t *testing.T) {
	b := topology.New()
	kstream.To(kstream.MapValues(kstream.Repartition(kstream.From(b, source), "moved"), refusing("bad")), sink)
	d := operatortest.Start(t, b, streamstest.Config{OnFailure: deadLetterAll})
	for _, value := range []string{"1", "bad", "2"} {
		streamstest.Send(d, source, "k", value)
	}
	operatortest.WantWrites(t, d, sink, "k=1", "k=2")
	letters := d.DeadLetters()
	operatortest.WantEqual(t, len(letters), 1)
	operatortest.WantEqual(t, fmt.Sprintf("%s=%s", letters[0].Key, letters[0].Value), "k=bad")
	operatortest.WantEqual(t, header(letters[0], "__streams.errors.topic"), "test-moved-repartition")
}

// joining writes each side and their join, which fails on a left with the word.
func joining(word string, opts ...topology.Option) *topology.Builder {
	b := topology.New()
	left, right := ktable.From(b, source), ktable.From(b, second)
	ktable.To(right, operatortest.Strings("rights"))
	ktable.To(ktable.Join(left, right, func(_, l, r string) (string, error) { return l + "+" + r, refuse(word, l) }), sink, opts...)
	return b
}

func TestKeysThatWereHeldBackComeOutRightOnceTheyCan(t *testing.T) {
	for seed := range uint64(16) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			var opts []topology.Option
			if seed%4 >= 2 {
				opts = append(opts, ktable.EveryUpdate())
			}
			random := rand.New(rand.NewPCG(seed, 3))
			d := operatortest.Start(t, joining("bad", opts...), streamstest.Config{Seed: seed % 2 * seed, OnFailure: deadLetterAll})
			sides := []map[string]string{{}, {}}
			joined := func() map[string]string {
				rows := map[string]string{}
				for key, left := range sides[0] {
					if right, ok := sides[1][key]; ok {
						rows[key] = left + "+" + right
					}
				}
				return rows
			}
			for range 30 {
				for range 1 + random.IntN(5) {
					side, key := random.IntN(2), fmt.Sprint(random.IntN(3))
					topic := []topology.Topic[string, string]{source, second}[side]
					if value := []string{"", "", "1", "2", "bad", "bad!"}[random.IntN(6)]; value == "" {
						delete(sides[side], key)
						streamstest.Delete(d, topic, key)
					} else {
						sides[side][key] = value
						streamstest.Send(d, topic, key, value)
					}
				}
				operatortest.Must(t, d.Commit())
				got, err := streamstest.Table(d, sink)
				operatortest.Must(t, err)
				want := joined()
				for key, value := range want {
					if strings.HasPrefix(value, "bad") {
						delete(got, key)
						delete(want, key)
					}
				}
				operatortest.WantEqual(t, got, want)
			}
			operatortest.Must(t, d.Restart(operatortest.Build(t, joining("fixed", opts...))))
			operatortest.WantTable(t, d, sink, joined())
			operatortest.WantTable(t, d, operatortest.Strings("rights"), sides[1])
		})
	}
}

func TestAHeldKeyGetsOneDeadLetterForEachChangeAndNoneForARestart(t *testing.T) {
	b := joining("bad")
	d := operatortest.Start(t, b, streamstest.Config{OnFailure: deadLetterAll})
	streamstest.Send(d, source, "k", "bad")
	streamstest.Send(d, second, "k", "1")
	operatortest.WantWrites(t, d, operatortest.Strings("rights"))
	letter := d.DeadLetters()[0]
	operatortest.WantEqual(t, string(letter.Key), "k")
	operatortest.WantError(t, errors.New(string(letter.Value)), "Join at", `key "k": refused`)
	operatortest.WantEqual(t, header(letter, "__streams.errors.offset"), "absent")

	operatortest.Must(t, d.Restart(operatortest.Build(t, b)))
	operatortest.WantWrites(t, d, sink)
	operatortest.WantEqual(t, len(d.DeadLetters()), 0)

	streamstest.Send(d, second, "k", "2")
	operatortest.WantWrites(t, d, sink)
	operatortest.WantEqual(t, len(d.DeadLetters()), 1)
}

func TestADeletionThatWasHeldBackIsNotForgotten(t *testing.T) {
	b := topology.New()
	left, right := ktable.From(b, source), ktable.From(b, second)
	ktable.To(left, sink)
	ktable.To(ktable.OuterJoin(left, right, func(_, _ string, _ bool, r string, _ bool) (string, error) { return r, refuse("bad", r) }), operatortest.Strings("joined"))
	d := operatortest.Start(t, b, streamstest.Config{OnFailure: streams.FailurePolicy{UserError: streams.Skip}})
	streamstest.Send(d, source, "k", "1")
	operatortest.WantWrites(t, d, sink, "k=1")
	streamstest.Delete(d, source, "k")
	streamstest.Send(d, second, "k", "bad")
	operatortest.WantWrites(t, d, sink)
	streamstest.Delete(d, second, "k")
	operatortest.WantWrites(t, d, sink, "k=∅")
	operatortest.WantTable(t, d, operatortest.Strings("joined"), map[string]string{})
	operatortest.WantEqual(t, d.Dropped(), map[string]int64{"user error, key held back": 1})
}

func TestAKeyHeldBackByARecordThatIsThenLeftOutIsNotHeld(t *testing.T) {
	define := func(word string) *topology.Builder {
		b := topology.New()
		records := kstream.From(b, source)
		last := kstream.Reduce(kstream.GroupByKey(records, "by-key"), "last", func(_, _, v string) (string, error) { return v, nil })
		ktable.To(ktable.MapValues(last, refusing(word)), sink, ktable.EveryUpdate())
		kstream.MapValues(records, refusing("worse"))
		return b
	}
	d := operatortest.Start(t, define("bad"), streamstest.Config{OnFailure: deadLetterAll})
	for _, pair := range [][2]string{{"a", "1"}, {"a", "bad, worse"}, {"b", "bad"}, {"b", "worse"}} {
		streamstest.Send(d, source, pair[0], pair[1])
	}
	operatortest.WantWrites(t, d, sink, "a=1")
	operatortest.WantEqual(t, d.Dropped(), map[string]int64{"user error, dead-lettered": 2, "user error, key held back and dead-lettered": 1})
	operatortest.Must(t, d.Restart(operatortest.Build(t, define("fixed"))))
	operatortest.WantWrites(t, d, sink, "b=bad")
}

func TestATablesAggregateStopsWhateverThePolicyAndSaysWhy(t *testing.T) {
	define := func(word string) *topology.Builder {
		b := topology.New()
		all := ktable.GroupBy(ktable.From(b, source), "all", serde.String(), func(_, _ string) (string, bool) { return "g", true })
		ktable.To(ktable.Aggregate(all, "text", serde.String(), func() string { return "" },
			func(_, v, acc string) (string, error) { return acc + v, refuse(word, v) },
			func(_, v, acc string) (string, error) { return strings.Replace(acc, v, "", 1), nil }), sink)
		return b
	}
	for _, value := range []string{"bad", "bad!"} {
		d := operatortest.Start(t, define("bad"), streamstest.Config{OnFailure: deadLetterAll})
		streamstest.Send(d, source, "k", "1")
		operatortest.WantWrites(t, d, sink, "g=1")
		streamstest.Send(d, source, "k", value)
		operatortest.WantError(t, d.Commit(), `Aggregate "text"`, "OnFailure cannot apply", "wrong for good")
		operatortest.Must(t, d.Restart(operatortest.Build(t, define("fixed"))))
		operatortest.WantWrites(t, d, sink, "g="+value)
	}
}

func TestAMisplacedRecordIsReroutedAndNotLeftOutWhateverThePolicy(t *testing.T) {
	b := topology.New()
	ktable.To(ktable.Join(ktable.From(b, source), ktable.From(b, second), operatortest.Concat), sink)
	d := operatortest.Start(t, b, streamstest.Config{Partitions: 2, OnFailure: deadLetterAll})
	home := streamstest.PartitionOf(d, source, "k")
	d.SendBytes("source", home, []byte("k"), []byte("earlier"))
	d.SendBytes("source", 1-home, []byte("k"), []byte("later"))
	streamstest.Send(d, second, "k", "right")
	operatortest.WantTable(t, d, sink, textRows{"k": "later+right"})
	operatortest.WantEqual(t, len(d.DeadLetters()), 0)
}

func TestWhatIsNotTheRecordsFaultStopsWhateverThePolicy(t *testing.T) {
	failing := func(fail func() error) func(*topology.Builder) {
		return func(b *topology.Builder) {
			kstream.MapValues(kstream.From(b, source), func(_, v string) (string, error) { return v, fail() })
		}
	}
	wrapping := func(err error) func(*topology.Builder) {
		return failing(func() error { return fmt.Errorf("lookup: %w", err) })
	}
	unreadable := func(b *topology.Builder, value string) topology.Stream[string, string] {
		return kstream.WithValueSerde(kstream.MapValues(kstream.From(b, source), func(_, _ string) (string, error) { return value, nil }), picky{})
	}
	stored := func(value string) func(*topology.Builder) {
		return func(b *topology.Builder) {
			rows := kstream.ToTable(unreadable(b, value), "rows")
			ktable.To(ktable.Join(rows, rows, operatortest.Concat), sink)
		}
	}
	for name, c := range map[string]struct {
		define func(*topology.Builder)
		want   string
	}{
		"the registry unavailable": {wrapping(serde.ErrUnavailable), "unavailable"},
		"a service that refuses":   {wrapping(serde.ErrMisconfigured), "misconfigured"},
		"a cancelled wait":         {wrapping(context.Canceled), "canceled"},
		"the same as a panic":      {failing(func() error { panic(context.Canceled) }), "canceled"},
		"an internal record":       {func(b *topology.Builder) { kstream.Repartition(unreadable(b, "garbage"), "moved") }, "cannot decode"},
		"a panic on one":           {func(b *topology.Builder) { kstream.Repartition(unreadable(b, "garbage!"), "moved") }, "oh no"},
		"a stored value":           {stored("garbage"), "cannot decode"},
		"a panic on that":          {stored("garbage!"), "oh no"},
	} {
		t.Run(name, func(t *testing.T) {
			b := topology.New()
			c.define(b)
			d := operatortest.Start(t, b, streamstest.Config{Partitions: 2, OnFailure: deadLetterAll})
			d.SendBytes("source", 0, []byte("k"), []byte("v"))
			d.SendBytes("source", 1, []byte("k"), []byte("v"))
			operatortest.WantError(t, d.Commit(), c.want)
			operatortest.WantEqual(t, len(d.DeadLetters()), 0)
		})
	}
}

func TestALargeAccumulatorIsNotEncodedForEachRecord(t *testing.T) {
	const records = 4000
	b, lists := topology.New(), &counted{Serde: serde.JSON[[]string]()}
	histories := kstream.Aggregate(kstream.GroupByKey(kstream.From(b, source), "by-key"), "history", lists, func() []string { return nil },
		func(_, v string, list []string) ([]string, error) { return append(list, v), refuse("bad", v) })
	ktable.To(ktable.MapValues(histories, func(_ string, list []string) (string, error) { return fmt.Sprint(len(list)), nil }), sink)
	d := operatortest.Start(t, b, streamstest.Config{OnFailure: deadLetterAll})
	for range records {
		streamstest.Send(d, source, "k", strings.Repeat("v", 50))
	}
	streamstest.Send(d, source, "k", "bad")
	operatortest.WantWrites(t, d, sink, fmt.Sprint("k=", records))
	if lists.encodings > records/20 {
		t.Errorf("%d records took %d encodings", records, lists.encodings)
	}
}

func TestAnAccumulatorIsRestoredWhenTheValuesBytesAreNotKnown(t *testing.T) {
	for _, withSerde := range []bool{false, true} {
		b := topology.New()
		values := kstream.MapValues(kstream.From(b, source), refusing("nothing"))
		if withSerde {
			values = kstream.WithValueSerde(values, serde.String())
		}
		ktable.To(kstream.Aggregate(kstream.GroupByKey(values, "by-key"), "sizes", serde.JSON[map[string]int](), func() map[string]int { return map[string]int{} },
			func(_, v string, seen map[string]int) (map[string]int, error) {
				seen[v]++
				return seen, refuse("bad", v)
			}), operatortest.JSON[map[string]int]("seen"))
		d := operatortest.Start(t, b, streamstest.Config{OnFailure: deadLetterAll})
		large := strings.Repeat("v", 5000)
		for _, value := range []string{large, "1", "bad", "2", "1", "bad"} {
			streamstest.Send(d, source, "k", value)
		}
		operatortest.WantTable(t, d, operatortest.JSON[map[string]int]("seen"), map[string]map[string]int{"k": {large: 1, "1": 2, "2": 1}})
	}
}

func TestARecordThatCannotBeUndoneStopsAndSaysWhy(t *testing.T) {
	b, calls := topology.New(), 0
	kstream.Reduce(kstream.GroupByKey(kstream.From(b, source), "by-key"), "fickle", func(_, acc, v string) (string, error) {
		calls++
		if calls > 1 {
			return "", errRefused
		}
		return acc + v, nil
	})
	d := operatortest.Start(t, b, streamstest.Config{OnFailure: deadLetterAll})
	for _, value := range []string{strings.Repeat("v", 5000), "1", "2"} {
		streamstest.Send(d, source, "k", value)
	}
	operatortest.WantError(t, d.Commit(), "offset 2", "cannot be undone")
}

func TestALongErrorIsCutAndSaysSoButItsRecordIsNot(t *testing.T) {
	b, value := topology.New(), strings.Repeat("é", 20_000)
	kstream.MapValues(kstream.From(b, source), func(_, v string) (string, error) { return "", errors.New("x" + v) })
	d := operatortest.Start(t, b, streamstest.Config{OnFailure: deadLetterAll})
	streamstest.Send(d, source, "k", value)
	operatortest.Must(t, d.Commit())
	letter := d.DeadLetters()[0]
	operatortest.WantEqual(t, string(letter.Value), value)
	operatortest.WantError(t, errors.New(header(letter, "__streams.errors.message")), "é\uFFFD... (31809 more bytes)")
}

type counted struct {
	serde.Serde[[]string]
	encodings int
}

func (c *counted) Append(dst []byte, list []string) ([]byte, error) {
	c.encodings++
	return c.Serde.Append(dst, list)
}

func BenchmarkPolicy(b *testing.B) {
	for name, c := range map[string]struct {
		policy streams.FailurePolicy
		value  string
	}{
		"stop/good": {streams.FailurePolicy{}, "good"}, "dead-letter/good": {deadLetterAll, "good"},
		"dead-letter/error": {deadLetterAll, "bad"}, "dead-letter/panic": {deadLetterAll, "bad!"},
	} {
		b.Run(name, func(b *testing.B) {
			builder := topology.New()
			records := kstream.From(builder, source)
			ktable.To(kstream.Count(kstream.GroupByKey(records, "by-key"), "counts"), operatortest.Numbers("counts"))
			kstream.To(kstream.MapValues(records, refusing("bad")), sink)
			d := operatortest.Start(b, builder, streamstest.Config{OnFailure: c.policy})
			for i := range b.N {
				streamstest.Send(d, source, fmt.Sprint(i%1000), c.value)
			}
			b.ResetTimer()
			operatortest.Must(b, d.Commit())
		})
	}
}
