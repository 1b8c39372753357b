package protobuf_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/serde/internal/serdetest"
	"github.com/weirstreams/weir/serde/protobuf"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/ktable"
)

func same(t *testing.T, got, want proto.Message) {
	t.Helper()
	if !proto.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// source registers a file's text, as Java's producers do, and returns a record's header.
func source(f *serdetest.Registry, text string) string {
	return string(f.Header(sr.Schema{Type: sr.TypeProtobuf, Schema: text}))
}

func shopSource(f *serdetest.Registry) string {
	text, err := os.ReadFile(filepath.Join(serdetest.ShopDir(f), "shop", "order.proto"))
	serdetest.NoError(f, err)
	return source(f, string(text))
}

func TestARecordHasTheIndexesOfItsMessage(t *testing.T) {
	for name, want := range map[protoreflect.FullName]string{"shop.Order": "\x00", "shop.Refund": "\x02\x02", "shop.Order.Line": "\x04\x00\x02"} {
		f, empty := serdetest.NewRegistry(t), serdetest.ShopMessage(t, name, "{}")
		s := serdetest.Values(protobuf.Dynamic(f.Client, empty.Descriptor()), "t")
		record := serdetest.Encode(t, s, empty)
		serdetest.Equal(t, string(record[5:]), want)
		same(t, serdetest.Decode(t, s, record), empty)
		same(t, serdetest.Decode(t, protobuf.Dynamic(f.Client, empty.Descriptor()), record), empty)
	}
}

func TestAGeneratedNestedTypeComesBack(t *testing.T) {
	type reserved = descriptorpb.DescriptorProto_ReservedRange
	f, want := serdetest.NewRegistry(t), &reserved{Start: new(int32(3))}
	record := serdetest.Encode(t, serdetest.Values(protobuf.Of[*reserved](f.Client), "t"), want)
	same(t, serdetest.Decode(t, protobuf.Of[*reserved](f.Client), record), want)
}

func TestImportsGetSubjectsOfTheirOwn(t *testing.T) {
	f, order := serdetest.NewRegistry(t), serdetest.ShopMessage(t, "shop.Order", "{}")
	serdetest.Encode(t, serdetest.Values(protobuf.Dynamic(f.Client, order.Descriptor()), "t"), order)
	money := sr.SchemaReference{Name: "shop/money.proto", Subject: "shop/money.proto", Version: 1}
	product := sr.SchemaReference{Name: "shop/product.proto", Subject: "shop/product.proto", Version: 1}
	for subject, want := range map[string][]sr.SchemaReference{"t-value": {money, product}, product.Subject: {money}} {
		got, _ := f.Server.GetSchema(subject, 1)
		serdetest.Equal(t, got.References, want)
	}
	serdetest.Equal(t, f.Server.SubjectExists("google/protobuf/timestamp.proto"), false)
}

func TestEveryProducersWayToWriteIndexesIsRead(t *testing.T) {
	f := serdetest.NewRegistry(t)
	header := shopSource(f)
	order, line := serdetest.ShopMessage(t, "shop.Order", `{"id": 7}`), serdetest.ShopMessage(t, "shop.Order.Line", `{"count": 7}`)
	for rest, want := range map[string]*dynamicpb.Message{"\x00\x08\x07": order, "\x02\x00\x08\x07": order, "\x04\x00\x02\x10\x07": line, "\x04\x00\x00\x10\x07": line} {
		same(t, serdetest.Decode(t, protobuf.Dynamic(f.Client, want.Descriptor()), []byte(header+rest)), want)
	}
}

func TestAMessageIsFoundAfterItHasMovedAndGrown(t *testing.T) {
	f := serdetest.NewRegistry(t)
	header := source(f, `syntax = "proto3"; package other; message First {} message StringValue { string value = 1; int32 added = 2; }`)
	s := serdetest.Values(protobuf.Of[*wrapperspb.StringValue](f.Client), "t")
	got := serdetest.Decode(t, s, []byte(header+"\x02\x02\x0a\x01a\x10\x05"))
	serdetest.Equal(t, got.GetValue(), "a")
	if again := serdetest.Encode(t, s, got); !bytes.HasSuffix(again, []byte("\x0a\x01a\x10\x05")) {
		t.Errorf("the field that the type lacks is gone from %q", again)
	}
}

func TestARecordOfAnotherMessageIsRefused(t *testing.T) {
	f, order := serdetest.NewRegistry(t), serdetest.ShopMessage(t, "shop.Order", "{}")
	s, header := serdetest.Values(protobuf.Dynamic(f.Client, order.Descriptor()), "t"), shopSource(f)
	own := string(serdetest.Encode(t, s, order)[:5])
	for record, cause := range map[string]string{
		header + "\x02\x02\x08\x07":            "another message than shop.Order",
		own + "\x02\x02\x08\x07":               "another message than shop.Order",
		header:                                 "indexes are missing",
		header + "\x00\x1a\x05":                "invalid wire-format",
		source(f, "message Sale {}") + "\x00":  "no message named Order",
		source(f, "message Order {") + "\x00":  "not a Protobuf file",
		string(f.Produce(`"string"`, "order")): "AVRO, not Protobuf",
	} {
		serdetest.Permanent(t, serdetest.ErrOf(s.Decode([]byte(record))), cause)
	}
}

func TestNestingPastTheLimitIsRefused(t *testing.T) {
	f, refund := serdetest.NewRegistry(t), serdetest.ShopMessage(t, "shop.Refund", "{}")
	s, header := protobuf.Dynamic(f.Client, refund.Descriptor()), shopSource(f)+"\x02\x02"
	var body []byte
	for range 999 {
		body = protowire.AppendBytes([]byte{0x12}, body)
	}
	serdetest.Decode(t, s, append([]byte(header), body...))
	serdetest.Permanent(t, serdetest.ErrOf(s.Decode(protowire.AppendBytes([]byte(header+"\x12"), body))), "recursion")
}

func TestWhatCannotBeWrittenNamesTheFix(t *testing.T) {
	f, order := serdetest.NewRegistry(t), serdetest.ShopMessage(t, "shop.Order", "{}")
	serdetest.Misconfigured(t, serdetest.Check(t, protobuf.Of[proto.Message](f.Client)), "generated type")
	serdetest.Misconfigured(t, serdetest.Check(t, protobuf.Of[*dynamicpb.Message](f.Client)), "protobuf.Dynamic")
	serdetest.Misconfigured(t, serdetest.Check(t, protobuf.Dynamic(f.Client, nil)), "nil descriptor")

	texts := serdetest.Values(protobuf.Of[*wrapperspb.StringValue](f.Client), "texts")
	serdetest.Permanent(t, serdetest.ErrOf(texts.Append(nil, nil)), "is nil")
	serdetest.Permanent(t, serdetest.ErrOf(texts.Append(nil, wrapperspb.String("\xff"))), "UTF-8")
	orders := serdetest.Values(protobuf.Dynamic(f.Client, order.Descriptor()), "orders")
	serdetest.Permanent(t, serdetest.ErrOf(orders.Append(nil, nil)), "is nil")
	serdetest.Permanent(t, serdetest.ErrOf(orders.Append(nil, serdetest.ShopMessage(t, "shop.Refund", "{}"))), "is a shop.Refund")
}

func TestAKeyWithAMapAlwaysGetsTheSameBytes(t *testing.T) {
	s := serdetest.Keys(protobuf.Of[*structpb.Struct](serdetest.NewRegistry(t).Client), "t")
	key := &structpb.Struct{Fields: map[string]*structpb.Value{}}
	for _, letter := range "abcdefghijklmnop" {
		key.Fields[string(letter)] = structpb.NewBoolValue(true)
	}
	canonical, err := s.(serde.Canonical[*structpb.Struct]).AppendCanonical(nil, key)
	serdetest.NoError(t, err)
	for range 20 {
		serdetest.Equal(t, serdetest.Encode(t, s, key)[6:], canonical)
	}
}

func TestMessagesServeAsATopologysKeysAndValues(t *testing.T) {
	type (
		id   = *wrapperspb.Int64Value
		text = *wrapperspb.StringValue
	)
	f := serdetest.NewRegistry(t)
	ids, texts := protobuf.Of[id](f.Client), protobuf.Of[text](f.Client)
	children, families := topology.NewTopic("children", ids, texts), topology.NewTopic("families", texts, serde.Int64())
	b := topology.New()
	grouped := ktable.GroupBy(ktable.From(b, children), "by-parent", texts, func(_ id, parent text) (text, bool) { return parent, true })
	ktable.To(ktable.MapValues(ktable.Collect(grouped, "lists"), func(_ text, list []text) (int64, error) { return int64(len(list)), nil }), families)
	plan, err := b.Build()
	serdetest.NoError(t, err)
	d, err := streamstest.New(plan, streamstest.Config{Partitions: 3, Seed: 1})
	serdetest.NoError(t, err)
	defer d.Close()

	for i, parent := range []string{"a", "a", "", "a", "b"} { // the last moves the first, whose key has no bytes
		streamstest.Send(d, children, wrapperspb.Int64(int64(i%4)), wrapperspb.String(parent))
		serdetest.NoError(t, d.Commit())
	}
	records, err := streamstest.Read(d, families)
	serdetest.NoError(t, err)
	sizes := map[string]int64{}
	for _, r := range records {
		sizes[r.Key.GetValue()] = r.Value
	}
	serdetest.Equal(t, sizes, map[string]int64{"a": 2, "": 1, "b": 1})
}
