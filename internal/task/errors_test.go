package task_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

var errBad = errors.New("a bad value")

// failures are the ways in which a user's function fails on the value "bad".
var failures = map[string]func(key, v string) (string, error){
	"error": func(_, v string) (string, error) {
		if v == "bad" {
			return "", errBad
		}
		return v, nil
	},
	"panic": func(_, v string) (string, error) {
		if v == "bad" {
			panic(errBad)
		}
		return v, nil
	},
}

// fail sends a bad value to offset 1 of partition 2.
func fail(t *testing.T, b *topology.Builder) (*streamstest.Driver, error) {
	d := operatortest.Start(t, b, streamstest.Config{})
	d.SendBytes("in", 2, []byte("k"), []byte("good"))
	d.SendBytes("in", 2, []byte("k"), []byte("bad"))
	return d, d.Commit()
}

func TestFailureOnARecordNamesItsTopicPartitionOffsetAndStep(t *testing.T) {
	type function = func(key, v string) (string, error)
	for step, declare := range map[string]func(*topology.Builder, function){
		"MapValues at errors_test.go:": func(b *topology.Builder, f function) {
			kept := kstream.Filter(kstream.From(b, in), func(_, _ string) bool { return true })
			kstream.To(kept, out)
			kstream.To(kstream.MapValues(kept, f), out)
		},
		`Reduce "all"`: func(b *topology.Builder, f function) {
			kstream.Reduce(kstream.GroupByKey(kstream.From(b, in), "by-key"), "all", func(key, _, v string) (string, error) { return f(key, v) })
		},
		`Join at errors_test.go:`: func(b *topology.Builder, f function) {
			rows := ktable.From(b, in)
			ktable.To(ktable.Join(rows, rows, func(key, _, v string) (string, error) { return f(key, v) }), out, ktable.EveryUpdate())
		},
	} {
		for how, f := range failures {
			t.Run(step+" "+how, func(t *testing.T) {
				b := topology.New()
				declare(b, f)
				d, err := fail(t, b)
				operatortest.WantError(t, err, `topic "in" partition 2 offset 1: `+step, errBad.Error())
				operatortest.WantEqual(t, errors.As(err, new(*task.RecordError)), true)
				operatortest.WantEqual(t, errors.Is(err, errBad), how == "error")
				written, _ := streamstest.Read(d, out)
				operatortest.WantEqual(t, len(written), 0)
			})
		}
	}
}

func TestFailureWhileATableFlushesNamesTheStepAndKey(t *testing.T) {
	for how, f := range failures {
		t.Run(how, func(t *testing.T) {
			b := topology.New()
			rows := ktable.From(b, in)
			stored := ktable.Join(rows, rows, func(_, _, v string) (string, error) { return v, nil })
			ktable.To(ktable.Filter(ktable.MapValues(stored, f), func(_, _ string) bool { return true }), out)
			_, err := fail(t, b)
			operatortest.WantError(t, err, "MapValues at errors_test.go:", `key "k": `, errBad.Error())
			operatortest.WantEqual(t, errors.As(err, new(*task.KeyError)), true)
		})
	}
}

// failing is a string serde that fails as its function does.
type failing func(key, v string) (string, error)

func (f failing) Append(dst []byte, v string) ([]byte, error) {
	v, err := f("", v)
	return append(dst, v...), err
}

func (f failing) Decode(src []byte) (string, error) { return f("", string(src)) }

func TestRecordThatCannotBeDecodedIsNamed(t *testing.T) {
	for how, f := range failures {
		t.Run(how, func(t *testing.T) {
			b := topology.New()
			kstream.From(b, topology.NewTopic("in", serde.String(), failing(f)))
			_, err := fail(t, b)
			operatortest.WantError(t, err, `topic "in" partition 2 offset 1: From "in"`, errBad.Error())
		})
	}
}

func TestAccumulatorThatCannotBeEncodedNamesTheStepAndKey(t *testing.T) {
	for how, f := range failures {
		t.Run(how, func(t *testing.T) {
			b := topology.New()
			kstream.Aggregate(kstream.GroupByKey(kstream.From(b, in), "by-key"), "last", failing(f), func() string { return "" },
				func(_, v, _ string) (string, error) { return v, nil })
			_, err := fail(t, b)
			operatortest.WantError(t, err, `Aggregate "last": key "k"`, errBad.Error())
		})
	}
}

// writeOnly is a string serde that cannot read what it wrote.
type writeOnly struct{ failing }

func (writeOnly) Append(dst []byte, v string) ([]byte, error) { return append(dst, v...), nil }

func TestGroupKeyThatCannotBeDecodedWhileFlushingIsNamed(t *testing.T) {
	for how, f := range failures {
		t.Run(how, func(t *testing.T) {
			b := topology.New()
			ktable.Collect(ktable.GroupBy(ktable.From(b, in), "groups", writeOnly{f}, operatortest.ByValue), "lists")
			_, err := fail(t, b)
			operatortest.WantError(t, err, `Collect "lists": key "bad"`, errBad.Error())
		})
	}
}

func TestLongOrBinaryKeyIsMadeFitForAMessage(t *testing.T) {
	operatortest.WantEqual(t, task.Quote([]byte("a\n\xff")), `"a\n\xff"`)
	operatortest.WantEqual(t, task.Quote(bytes.Repeat([]byte("k"), 1000)), `"`+strings.Repeat("k", 200)+`"...`)
}
