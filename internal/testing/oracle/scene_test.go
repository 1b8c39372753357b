package oracle

import (
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

type (
	stream = topology.Stream[string, string]
	table  = topology.Table[string, string]
	event  = topology.Record[string, string]
)

// allPorts returns the port of each recording.
func allPorts() map[string]port {
	all := basicPorts()
	for _, family := range []map[string]port{sourcePorts, foreignPorts, processorPorts, windowPorts(), streamJoinPorts()} {
		maps.Copy(all, family)
	}
	return all
}

// A scene is what a port builds with.
type scene struct {
	*topology.Builder
	params  map[string]int64
	outputs []string
}

func topic(name string) topology.Topic[string, string] {
	return topology.NewTopic(name, serde.String(), serde.String())
}

func (s *scene) millis(name string) time.Duration {
	return time.Duration(s.params[name]) * time.Millisecond
}

func (s *scene) stream(name string) stream { return kstream.From(s.Builder, topic(name)) }

func (s *scene) table(name string) table { return ktable.From(s.Builder, topic(name)) }

func (s *scene) output(name string) topology.Topic[string, string] {
	s.outputs = append(s.outputs, name)
	return topic(name)
}

func (s *scene) emit(out stream) { kstream.To(out, s.output("out")) }

func emitTable[V any](s *scene, t topology.Table[string, V]) {
	ktable.To(ktable.MapValues(t, func(_ string, v V) (string, error) { return fmt.Sprint(v), nil }), s.output("out"))
}

func (s *scene) read(d *streamstest.Driver) (records []record, err error) {
	for _, name := range s.outputs {
		written, err := streamstest.Read(d, topic(name))
		if err != nil {
			return nil, err
		}
		for _, w := range written {
			records = append(records, record{Topic: name, Key: unless(w.NullKey, w.Key), Value: unless(w.NullValue, w.Value), TS: w.Time.UnixMilli()})
		}
	}
	return records, nil
}

func unless(null bool, s string) *string {
	if null {
		return nil
	}
	return &s
}

// whole is for a Java function that is given nulls, which weir's plain operators
// never pass to one.
func whole(in stream, f func(event) []event) stream {
	out := kstream.Transform(in, func(e event) ([]event, error) { return f(e), nil })
	return kstream.WithValueSerde(kstream.WithKeySerde(out, serde.String()), serde.String())
}

func digit(v string) int64 {
	if v == "" {
		return 0
	}
	return int64(v[len(v)-1] - '0')
}

func ref(_, v string) (string, bool) { return v[:1], !strings.HasPrefix(v, "_") }

func join(_, left, right string) (string, error) { return left + "+" + right, nil }

func leftJoin(key, left, right string, hasRight bool) (string, error) {
	return outerJoin(key, left, true, right, hasRight)
}

func outerJoin(key, left string, hasLeft bool, right string, hasRight bool) (string, error) {
	if !hasLeft {
		left = "null"
	}
	if !hasRight {
		right = "null"
	}
	return join(key, left, right)
}
