package streams_test

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/serde/avro"
	"github.com/weirstreams/weir/serde/jsonschema"
	"github.com/weirstreams/weir/serde/protobuf"
	"github.com/weirstreams/weir/serde/schemaregistry"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/ktable"
)

// Lines in JSON Schema are collected under orders in Protobuf, and written as Avro with a reference.
func TestKafkaAFamilyIsMadeOfAllThreeFormatsAndCarriesItsTrace(t *testing.T) {
	type line struct {
		Order string `avro:"order" json:"order"`
	}
	type family struct {
		Name  string `avro:"name"`
		Lines []line `avro:"lines"`
	}
	f := setup(t, 2)
	f.CreateTopic(t, "orders", 3)
	registry, err := schemaregistry.Connect(f.RegistryURL)
	f.check(err)
	lines := jsonschema.Of[line](registry, jsonschema.Schema(`{"type": "object", "required": ["order"]}`))
	orders := protobuf.Of[*wrapperspb.StringValue](registry)
	families := avro.Of[family](registry, avro.Subjects(schemaregistry.TopicRecordName),
		avro.Schema(`{"type": "record", "name": "Family", "fields": [{"name": "name", "type": "string"}, {"name": "lines", "type": {"type": "array", "items": "Line"}}]}`),
		avro.References(schemaregistry.Reference{
			Name: "Line", Subject: f.Prefix + "line", Schema: `{"type": "record", "name": "Line", "fields": [{"name": "order", "type": "string"}]}`,
		}))
	client, err := sr.NewClient(sr.URLs(f.RegistryURL))
	f.check(err)
	framed := func(subject string, schema sr.Schema, body string) []byte {
		created, err := client.CreateSchema(t.Context(), f.Prefix+subject, schema)
		f.check(err)
		return append(binary.BigEndian.AppendUint32([]byte{0}, uint32(created.ID)), body...)
	}
	order := framed("orders-value", sr.Schema{Type: sr.TypeProtobuf, Schema: `syntax = "proto3"; package google.protobuf; message StringValue { string value = 1; }`}, "\x00\x0a\x03tea")
	f.produce([]*kgo.Record{{Topic: f.Prefix + "orders", Key: []byte("7"), Value: order}})

	app := f.start(func(b *topology.Builder) {
		byOrder := ktable.GroupBy(ktable.From(b, topology.NewTopic(f.Prefix+"in", serde.String(), lines)), "by-order", serde.String(),
			func(_ string, l line) (string, bool) { return l.Order, true })
		joined := ktable.LeftJoin(ktable.From(b, topology.NewTopic(f.Prefix+"orders", serde.String(), orders)), ktable.Collect(byOrder, "lines"),
			func(_ string, o *wrapperspb.StringValue, list []line, _ bool) (family, error) {
				return family{o.GetValue(), list}, nil
			})
		ktable.To(joined, topology.NewTopic(f.Prefix+"out", serde.String(), families))
	})
	endsIn := func(body string) {
		app.until(fmt.Sprintf("the family is %q", body), func() bool { return f.drained() && strings.HasSuffix(f.table("out")["7"], body) })
	}
	endsIn("\x06tea\x00")
	f.produce([]*kgo.Record{{
		Topic: f.Prefix + "in", Key: []byte("a"), Value: framed("in-value", sr.Schema{Type: sr.TypeJSON, Schema: `{}`}, `{"order": "7"}`),
		Headers: []kgo.RecordHeader{{Key: "traceparent", Value: []byte("00-a-b-01")}, {Key: "other", Value: []byte("x")}},
	}})
	endsIn("\x06tea\x02\x027\x00")

	written := f.read("out")
	last := written[len(written)-1]
	if len(last.Headers) != 1 || last.Headers[0].Key != "traceparent" || string(last.Headers[0].Value) != "00-a-b-01" {
		t.Errorf("the family has the headers %q, want only its child's trace", last.Headers)
	}
	registered, err := client.SchemaByVersion(t.Context(), f.Prefix+"out-Family", -1)
	f.check(err)
	if len(registered.References) != 1 || uint32(registered.ID) != binary.BigEndian.Uint32(last.Value[1:]) {
		t.Errorf("the family starts with %x, and its subject has %+v", last.Value[:5], registered)
	}
}
