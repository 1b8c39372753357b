package ktable_test

import (
	"errors"
	"testing"

	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

func traceHeaders(id string) []topology.Header {
	return []topology.Header{{Key: "traceparent", Value: []byte(id)}, {Key: "X-B3-SpanId", Value: []byte(id)}}
}

func sendTraced[V any](d *streamstest.Driver, topic topology.Topic[string, V], key string, value V, id string) {
	headers := append(traceHeaders(id), topology.Header{Key: "content-type", Value: []byte("text/plain")})
	streamstest.SendRecord(d, topic, topology.Record[string, V]{Key: key, Value: value, Headers: headers})
}

// wantTraces checks the headers of the last new record of each key. An empty id is none.
func wantTraces[V any](t *testing.T, d *streamstest.Driver, topic topology.Topic[string, V], ids map[string]string) {
	t.Helper()
	got, want := map[string][]topology.Header{}, map[string][]topology.Header{}
	for _, r := range operatortest.Records(t, d, topic) {
		got[r.Key] = r.Headers
	}
	for key, id := range ids {
		want[key] = nil
		if id != "" {
			want[key] = traceHeaders(id)
		}
	}
	operatortest.WantEqual(t, got, want)
}

func TestAFamilyCarriesTheTraceOfItsLastChange(t *testing.T) {
	for _, opts := range [][]topology.Option{nil, {ktable.EveryUpdate()}} {
		d, parents, sizes := startFamilies(t, opts...)
		sendTraced(d, parents, "P", 0, "new parent")
		streamstest.Send(d, parents, "Q", 0)
		wantTraces(t, d, sizes, map[string]string{"P": "new parent", "Q": ""})
		sendTraced(d, children, "c", "P", "born")
		sendTraced(d, children, "c", "P", "edited")
		wantTraces(t, d, sizes, map[string]string{"P": "edited"})
		sendTraced(d, children, "c", "Q", "moved")
		wantTraces(t, d, sizes, map[string]string{"P": "moved", "Q": "moved"})
		streamstest.Delete(d, children, "c")
		wantTraces(t, d, sizes, map[string]string{"Q": ""})
	}
}

func TestAForeignKeyJoinCarriesTheTraceOfEitherSide(t *testing.T) {
	d := operatortest.Start(t, innerReferring(), streamstest.Config{})
	sendTraced(d, parents, "P", "p", "nobody's yet")
	wantTraces(t, d, joined, nil)
	sendTraced(d, children, "c", "P", "left")
	wantTraces(t, d, joined, map[string]string{"c": "left"})
	sendTraced(d, parents, "P", "p2", "right")
	wantTraces(t, d, joined, map[string]string{"c": "right"})
}

func TestARecordThatIsSkippedLeavesNoTrace(t *testing.T) {
	b, counts := topology.New(), operatortest.Numbers("counts")
	records := kstream.From(b, children)
	ktable.To(kstream.Count(kstream.GroupByKey(records, "by-key"), "counts"), counts)
	kstream.MapValues(records, func(_, v string) (string, error) {
		if v == "bad" {
			return "", errors.New("not this one")
		}
		return v, nil
	})
	d := operatortest.Start(t, b, streamstest.Config{OnFailure: streams.FailurePolicy{UserError: streams.Skip}})
	sendTraced(d, children, "c", "good", "counted")
	sendTraced(d, children, "c", "bad", "skipped")
	wantTraces(t, d, counts, map[string]string{"c": "counted"})
}
