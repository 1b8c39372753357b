package processor_test

import (
	"errors"
	"fmt"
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
	"github.com/weirstreams/weir/topology/processor"
)

type (
	record = topology.Record[string, string]
	keyed  = *processor.Context[string, string]
	valued = *processor.ValueContext[string]
)

var (
	in, out = operatortest.Strings("in"), operatortest.Strings("out")
	one     = streamstest.Config{Partitions: 1}

	counts = processor.NewStore("counts", serde.String(), serde.Int64())
	due    = processor.NewTimer("due", processor.StreamTime, serde.String())
)

// between declares a processor from the topic in to the topic out.
func between(f func(keyed, record) error, opts ...topology.Option) *topology.Builder {
	b := topology.New()
	kstream.To(processor.Process(kstream.From(b, in), "p", f, opts...), out)
	return b
}

func ignore[C any](C, record) error { return nil }

func announce(c keyed, key string, at time.Time) error {
	c.Forward(key, fmt.Sprint(at.UnixMilli()))
	return nil
}

func sendAt(d *streamstest.Driver, key, value string, millis int64) {
	streamstest.SendRecord(d, in, record{Key: key, Value: value, Time: time.UnixMilli(millis)})
}

func count(c valued, r record) error {
	n, _ := counts.Get(c, r.Key)
	counts.Put(c, r.Key, n+1)
	c.Forward(fmt.Sprint(n + 1))
	return nil
}

func TestTheContextSaysWhereAndWhen(t *testing.T) {
	describe := func(c keyed) error {
		topic, offset, ok := c.Source()
		c.Forward("k", fmt.Sprintln(topic, c.Partition(), offset, ok, c.StreamTime().UnixMilli(), c.WallTime().UnixMilli()))
		return nil
	}
	d := operatortest.Start(t, between(func(c keyed, _ record) error { return describe(c) },
		processor.Every(time.Hour, processor.StreamTime, func(c keyed, _ time.Time) error { return describe(c) })), streamstest.Config{})
	operatortest.Must(t, d.AdvanceWallClock(time.Second))
	sendAt(d, "a", "", 9)
	sendAt(d, "a", "", 5)
	operatortest.Must(t, d.AdvanceStreamTime(time.Unix(3600, 0)))
	operatortest.WantWrites(t, d, out, "k=in 1 0 true 9 1000\n", "k=in 1 1 true 9 1000\n", "k= 1 0 false 3600000 1000\n")
}

func TestWholeRecordsAreForwardedWithTheirOwnNullsTimesAndHeaders(t *testing.T) {
	own := []topology.Header{{Key: "own"}}
	b := topology.New()
	values := processor.ProcessValues(kstream.From(b, in), "values", func(c valued, r record) error {
		c.ForwardRecord(processor.ValueRecord[string]{NullValue: true, Time: time.UnixMilli(9), Headers: own})
		c.ForwardRecord(processor.ValueRecord[string]{Value: r.Value})
		return nil
	})
	kstream.To(processor.Process(values, "records", func(c keyed, r record) error {
		c.ForwardRecord(r)
		return nil
	}), out)
	d := operatortest.Start(t, b, one)
	streamstest.SendRecord(d, in, record{NullKey: true, Value: "v", Time: time.UnixMilli(5), Headers: []topology.Header{{Key: "old"}}})
	operatortest.WantEqual(t, operatortest.Records(t, d, out), []record{
		{NullKey: true, NullValue: true, Time: time.UnixMilli(9), Headers: own}, {NullKey: true, Value: "v", Time: time.UnixMilli(5)},
	})
}

func TestRecordsAreRepartitionedOnlyWhereKeysMayHaveChangedAndStateNeedsThem(t *testing.T) {
	type stream = topology.Stream[string, string]
	rekey := func(s stream) stream { return kstream.Rekey(s, serde.String(), operatortest.ByValue) }
	group := func(s stream) {
		kstream.GroupByKey(kstream.WithValueSerde(kstream.WithKeySerde(s, serde.String()), serde.String()), "grouped")
	}
	for name, c := range map[string]struct {
		steps func(stream)
		want  int
	}{
		"after values":     {func(s stream) { group(processor.ProcessValues(s, "p", count, processor.Uses(counts))) }, 0},
		"after keys":       {func(s stream) { group(processor.Process(s, "p", ignore[keyed])) }, 1},
		"before no state":  {func(s stream) { processor.Process(rekey(s), "p", ignore[keyed]) }, 0},
		"before a timer":   {func(s stream) { processor.Process(rekey(s), "p", ignore[keyed], processor.OnTimer(due, announce)) }, 1},
		"past, with none":  {func(s stream) { group(processor.ProcessValues(rekey(s), "p", ignore[valued])) }, 1},
		"once, with state": {func(s stream) { group(processor.ProcessValues(rekey(s), "p", count, processor.Uses(counts))) }, 1},
	} {
		b := topology.New()
		c.steps(kstream.From(b, in))
		if text := operatortest.Build(t, b).String(); strings.Count(text, "repartition topic") != c.want {
			t.Errorf("%s: want %d repartitions in\n%s", name, c.want, text)
		}
	}
}

func TestAProcessorSeesEveryUpdateOfATable(t *testing.T) {
	b := topology.New()
	latest := kstream.Reduce(kstream.GroupByKey(kstream.From(b, in), "by-key"), "latest", operatortest.Concat)
	counted := processor.ProcessValues(ktable.ToStream(latest), "p", count, processor.Uses(counts))
	ktable.To(kstream.ToTable(kstream.WithValueSerde(counted, serde.String()), "counted"), out)
	d := operatortest.Start(t, b, streamstest.Config{})
	for range 3 {
		streamstest.Send(d, in, "k", "v")
	}
	operatortest.WantTable(t, d, out, map[string]string{"k": "3"})
}

func TestAFailureCannotBeSwallowedAndIsLaidToItsStep(t *testing.T) {
	for cause, fail := range map[string]func(_, _ string) error{
		"refused":      func(_, _ string) error { return errors.New("refused") },
		"panic: oh no": func(_, _ string) error { panic("oh no") },
	} {
		b := topology.New()
		kstream.ForEach(processor.Process(kstream.From(b, in), "p", func(c keyed, r record) error {
			c.Forward(r.Key, r.Value)
			operatortest.WantError(t, c.Err(), cause)
			counts.Put(c, r.Key, 1)
			return errors.New("an echo")
		}, processor.Uses(counts)), fail)
		d := operatortest.Start(t, b, one)
		streamstest.Send(d, in, "k", "v")
		operatortest.WantError(t, d.Commit(), "offset 0: ForEach at", cause)
	}
}

func TestMisuseStopsTheAppWhateverThePolicy(t *testing.T) {
	for fix, f := range map[string]func(keyed){
		"add the option processor.Uses":    func(c keyed) { counts.Get(c, "k") },
		"add the option processor.OnTimer": func(c keyed) { due.Cancel(c, "k") },
	} {
		d := operatortest.Start(t, between(func(c keyed, _ record) error {
			f(c)
			return nil
		}), streamstest.Config{OnFailure: streams.FailurePolicy{UserError: streams.Skip}})
		streamstest.Send(d, in, "k", "v")
		operatortest.WantError(t, d.Commit(), `Process "p"`, fix)
	}
}

func TestAProcessorMayNotChangeItsInput(t *testing.T) {
	lists := operatortest.JSON[[]int]("lists")
	b := topology.New()
	processor.Process(kstream.From(b, lists), "p", func(_ keyed, r topology.Record[string, []int]) error {
		r.Value[0]++
		return nil
	})
	d := operatortest.Start(t, b, one)
	streamstest.Send(d, lists, "k", []int{1})
	operatortest.WantError(t, d.Commit(), `Process "p"`, "changed a value")
}

func TestBuildReportsEveryMistakeOfAProcessor(t *testing.T) {
	b := between(nil,
		processor.Uses(counts), processor.Uses(counts), processor.Uses[string, string](nil), processor.Uses(processor.NewStore[int, int]("a b", nil, nil)),
		processor.OnTimer(nil, announce), processor.OnTimer[keyed](processor.NewTimer[int]("t", 0, nil), nil),
		processor.Every(-time.Second, 7, func(valued, time.Time) error { return nil }), topology.Grace(0), topology.MaxTimeJump(0))
	kstream.Repartition(kstream.From(b, operatortest.Strings("other")), "moved", processor.Uses(counts))
	_, err := b.Build()
	operatortest.WantError(t, err, `Process "p" at process_test.go`, "the function is nil", "the name is taken by Store", "the store of Uses is nil",
		`Store "a b"`, "the key serde is nil", "the value serde is nil", "the timer of OnTimer is nil", "the function of OnTimer is nil", "Clock(0)", "Clock(7)",
		"the interval of Every is -1s", "takes a *processor.ValueContext[string]; it must take a *processor.Context[string,string]",
		"does not take the option Grace", "MaxTimeJump is 0s", "does not take the option Uses")
}

func TestAReleaseIsRefusedIfFillingAProcessorsStoreWouldRepeatItsOutput(t *testing.T) {
	store, timer := processor.Uses(counts), processor.OnTimer(due, announce)
	tick := processor.Every(time.Second, processor.WallClock, func(keyed, time.Time) error { return nil })
	for refusal, opts := range map[string][]topology.Option{
		"":                       {timer, tick, store},
		`Store "more"`:           {store, timer, processor.Uses(processor.NewStore("more", serde.String(), serde.String()))},
		"keyed by Int64":         {timer, processor.Uses(processor.NewStore("counts", serde.Int64(), serde.Int64()))},
		"by wall clock, keyed b": {store, processor.OnTimer(processor.NewTimer("due", processor.WallClock, serde.String()), announce)},
	} {
		d := operatortest.Start(t, between(ignore, store, timer), one)
		if err := d.Restart(operatortest.Build(t, between(ignore, opts...))); refusal == "" {
			operatortest.Must(t, err)
		} else {
			operatortest.WantError(t, err, refusal, `To "out" would lose records or repeat them`)
		}
	}
}

func TestAStoreThatAProcessorHasDroppedDoesNotComeBackStale(t *testing.T) {
	echo := func(c keyed, r record) error {
		c.ForwardRecord(r)
		return nil
	}
	d := operatortest.Start(t, between(echo, processor.Uses(counts)), one)
	streamstest.Send(d, in, "k", "first")
	operatortest.WantWrites(t, d, out, "k=first")
	operatortest.Must(t, d.Restart(operatortest.Build(t, between(echo))))
	streamstest.Send(d, in, "k", "second")
	operatortest.WantWrites(t, d, out, "k=second")

	operatortest.WantError(t, d.Restart(operatortest.Build(t, between(echo, processor.Uses(counts)))), "would lose records or repeat them", "topology.FromNow")
	operatortest.Must(t, d.Restart(operatortest.Build(t, between(echo, processor.Uses(counts), topology.FromNow()))))
	streamstest.Send(d, in, "k", "third")
	operatortest.WantWrites(t, d, out, "k=third")
}

func TestAReleaseIsRefusedIfFillingAStoreWouldRepeatTheCallsOfForEach(t *testing.T) {
	release := func(opts ...topology.Option) *topology.Builder {
		b := topology.New()
		kstream.ForEach(processor.Process(kstream.From(b, in), "p", ignore[keyed], opts...), func(_, _ string) error { return nil })
		return b
	}
	d := operatortest.Start(t, release(), one)
	operatortest.WantError(t, d.Restart(operatortest.Build(t, release(processor.Uses(counts)))), "ForEach at", "would lose records or repeat them")
	operatortest.Must(t, d.Restart(operatortest.Build(t, release(processor.Uses(counts), topology.FromNow()))))
}
