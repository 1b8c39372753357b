package query_test

import (
	"net/http"
	"net/url"
	"testing"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/sourcecontextpb"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/serde/protobuf"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/ktable"
)

func TestKafkaTheRouteGivesProtobufMessagesInTheirOwnJSON(t *testing.T) {
	f := setup(t)
	registry, file := f.registry(), new(sourcecontextpb.SourceContext).ProtoReflect().Descriptor()
	named := func(name string) *dynamicpb.Message {
		m := dynamicpb.NewMessage(file)
		m.Set(file.Fields().Get(0), protoreflect.ValueOfString(name))
		return m
	}
	dynamic, oneof := protobuf.Dynamic(registry, file), protobuf.Of[*structpb.Value](registry)
	files := newInput(f, "files", 2, dynamic, dynamic)
	values := newInput(f, "values", 2, oneof, dynamic)
	files.values = dynamic.(serde.Binder[*dynamicpb.Message]).Bind(serde.Binding{Topic: files.Name()})
	values.values = files.values
	n := f.node("a", func(b *topology.Builder) {
		ktable.Materialize(ktable.From(b, files.Topic), "files")
		ktable.Collect(ktable.GroupBy(ktable.From(b, values.Topic), "grouped", oneof, func(*structpb.Value, *dynamicpb.Message) (*structpb.Value, bool) {
			return structpb.NewNumberValue(7), true
		}), "lists")
	}).start()
	files.send(named("v"), named("k"))
	values.send(named("v"), structpb.NewBoolValue(true))
	fills(f, open[*dynamicpb.Message, *dynamicpb.Message](n, "files"), 1)
	fills(f, open[*structpb.Value, []*dynamicpb.Message](n, "lists"), 1)

	const row = `{"rows":[{"key":{"fileName":"k"},"value":{"fileName":"v"}}]}`
	wantEqual(t, "the table", n.ask("files"), row)
	wantEqual(t, "a dynamic key", n.ask("files?key="+url.QueryEscape(`{"fileName":"k"}`)), row)
	wantEqual(t, "a generated key, and a list", n.ask("lists?key=7"), `{"rows":[{"key":7,"value":[{"fileName":"v"}]}]}`)
	code, _ := n.get("files?key=" + url.QueryEscape(`{"fileNmae":"k"}`))
	wantEqual(t, "a misspelt field", code, http.StatusBadRequest)
}
