package kstream_test

import (
	"context"
	"testing"
	"time"

	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/processor"
)

func echo(_ context.Context, _, v string) (string, error) { return v, nil }

func withSerdes(s stream) stream {
	return kstream.WithValueSerde(kstream.WithKeySerde(s, serde.String()), serde.String())
}

// carriers are the steps from one stream to another that are not among operators.
var carriers = map[string]func(stream) stream{
	"Peek":   func(s stream) stream { return kstream.Peek(s, func(_, _ string) {}) },
	"serdes": withSerdes,
	"Branch and Merge": func(s stream) stream {
		return kstream.Merge(kstream.Branch(s, func(k, _ string) bool { return k == "matched" }))
	},
	"MapConcurrent": func(s stream) stream { return kstream.MapConcurrent(s, "calls", 2, echo) },
	"Process": func(s stream) stream {
		return processor.Process(s, "p", func(c *processor.Context[string, string], r record) error {
			c.Forward(r.Key, r.Value)
			return nil
		})
	},
	"ProcessValues": func(s stream) stream {
		return processor.ProcessValues(s, "p", func(c *processor.ValueContext[string], r record) error {
			c.Forward(r.Value)
			return nil
		})
	},
}

func TestEveryStreamOperatorCarriesTimeAndHeadersAlsoAcrossARepartition(t *testing.T) {
	headers := []topology.Header{{Key: "trace", Value: []byte("1")}, {Key: "trace", Value: []byte{}}, {Key: "null"}}
	check := func(name string, step func(stream) stream) {
		t.Run(name, func(t *testing.T) {
			d := through(t, func(s stream) stream {
				return kstream.Repartition(withSerdes(step(kstream.Repartition(s, "before"))), "after")
			})
			for _, key := range []string{"matched", "other"} {
				streamstest.SendRecord(d, in, record{Key: key, Value: "v", Time: time.UnixMilli(1234), Headers: headers})
				got := operatortest.Records(t, d, out)
				operatortest.WantEqual(t, len(got), 1)
				operatortest.WantEqual(t, got[0].Time, time.UnixMilli(1234))
				operatortest.WantEqual(t, got[0].Headers, headers)
			}
		})
	}
	for name, op := range operators {
		check(name, op.step)
	}
	for name, step := range carriers {
		check(name, step)
	}
}
