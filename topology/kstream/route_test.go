package kstream_test

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
)

// routeByKey also copies its input, which shows what a failed record leaves behind.
func routeByKey() *topology.Builder {
	b := topology.New()
	s := kstream.From(b, in)
	kstream.To(s, out)
	kstream.Repartition(s, "moved")
	kstream.Route(s, func(r record) (topology.Topic[string, string], error) {
		if r.Key == "error" {
			return out, errors.New("no topic for it")
		}
		return operatortest.Strings(r.Key), nil
	})
	return b
}

func TestEachRecordIsRoutedOnceAndInOrder(t *testing.T) {
	for seed := range uint64(10) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			d := operatortest.Start(t, routeByKey(), streamstest.Config{Seed: seed, TopicPartitions: map[string]int32{"a": 1, "b": 2, "c": 7}})
			want := map[string][]string{}
			for i := range 30 {
				topic := string("abc"[i%3])
				streamstest.Send(d, in, topic, strconv.Itoa(i))
				want[topic] = append(want[topic], fmt.Sprint(topic, "=", i))
			}
			streamstest.Delete(d, in, "a")
			want["a"] = append(want["a"], "a=∅")
			for topic, records := range want {
				operatortest.WantWrites(t, d, operatortest.Strings(topic), records...)
			}
		})
	}
}

// signedByTopic writes a value after the topic that it is bound to.
type signedByTopic struct {
	serde.Serde[string]
	topic string
}

func (s signedByTopic) Bind(b serde.Binding) serde.Serde[string] {
	return signedByTopic{s.Serde, b.Topic}
}

func (s signedByTopic) Append(dst []byte, v string) ([]byte, error) {
	return s.Serde.Append(dst, s.topic+":"+v)
}

func TestARouteUsesTheChosenTopicsBindingAndPartitions(t *testing.T) {
	counts := map[string]int32{}
	b := topology.New()
	kstream.Route(kstream.From(b, in), func(r record) (topology.Topic[string, string], error) {
		last := topology.NewPartitioner("last", func(key []byte, n int32) int32 {
			counts[string(key)] = n
			return n - 1
		})
		return topology.NewTopic(r.Key, serde.String(), serde.Serde[string](signedByTopic{Serde: serde.String()}), topology.PartitionedBy(last)), nil
	})
	want := map[string]int32{"a": 2, "b": 9}
	d := operatortest.Start(t, b, streamstest.Config{Partitions: 1, TopicPartitions: want})
	streamstest.Send(d, in, "a", "1")
	streamstest.Send(d, in, "b", "2")
	operatortest.WantWrites(t, d, operatortest.Strings("a"), "a=a:1")
	operatortest.WantWrites(t, d, operatortest.Strings("b"), "b=b:2")
	operatortest.WantEqual(t, counts, want)
}

func TestARouteThatCannotBeTaken(t *testing.T) {
	for key, cause := range map[string]string{
		"error":                  "no topic for it",
		"no spaces":              "whose name must be",
		"in":                     "write that topic with To",
		"test-moved-repartition": "one of the app's own",
		"small":                  "whose max.message.bytes is 200",
		"missing":                `topic "missing" does not exist`,
	} {
		t.Run(key, func(t *testing.T) {
			run := func(policy streams.FailurePolicy) *streamstest.Driver {
				d := operatortest.Start(t, routeByKey(), streamstest.Config{
					Partitions: 1, TopicPartitions: map[string]int32{"small": 1}, MaxMessageBytes: map[string]int{"small": 200}, OnFailure: policy,
				})
				streamstest.Send(d, in, key, strings.Repeat("x", 100))
				streamstest.Send(d, in, "small", "fits")
				return d
			}
			operatortest.WantError(t, run(streams.FailurePolicy{}).Commit(), "offset 0", "Route at", cause)

			d := run(streams.FailurePolicy{UserError: streams.Skip, Oversized: streams.Skip})
			if key == "missing" {
				operatortest.WantError(t, d.Commit(), cause)
				return
			}
			operatortest.WantWrites(t, d, out, "small=fits")
			operatortest.WantWrites(t, d, operatortest.Strings("small"), "small=fits")
		})
	}
}

func TestRouteNeedsAFunction(t *testing.T) {
	b := topology.New()
	kstream.Route(kstream.From(b, in), nil)
	_, err := b.Build()
	operatortest.WantError(t, err, "Route at route_test.go", "the function is nil")
}
