package avro

import (
	"testing"

	"github.com/weirstreams/weir/serde/internal/serdetest"
)

// A struct fits each record that has only some of its fields, so such a list stays a union.
func TestAValueIsNotWrittenAsAListedRecordThatLacksItsFields(t *testing.T) {
	const (
		ref   = `{"type":"record","name":"Ref","fields":[{"name":"id","type":"long"}]}`
		order = `{"type":"record","name":"Order","fields":[{"name":"id","type":"long"},{"name":"buyer","type":"string"}]}`
		file  = `[` + ref + `,` + order + `]`
	)
	type Order struct {
		ID    int64  `avro:"id"`
		Buyer string `avro:"buyer"`
	}
	f, want := serdetest.NewRegistry(t), Order{1, "Ada"}
	union := serdetest.Values(Of[Order](f.Client, Schema(file)), "t")
	serdetest.Misconfigured(t, serdetest.ErrOf(union.Append(nil, want)), `"buyer"`, "avro.Named", "Ref, Order")
	serdetest.Misconfigured(t, serdetest.Check(t, serdetest.Keys(union, "t")), "avro.Named")
	serdetest.Equal(t, serdetest.Decode(t, union, f.Produce(ref, record{"id": 2})), Order{ID: 2})

	maps := serdetest.Values(Of[map[string]any](f.Client, Schema(file)), "maps")
	serdetest.Misconfigured(t, serdetest.ErrOf(maps.Append(nil, map[string]any{"id": 1, "buyer": "Ada"})), `"buyer"`, "avro.Named")
	maps = serdetest.Values(Of[map[string]any](f.Client, Schema(`[`+order+`,`+ref+`]`)), "maps")
	serdetest.Equal(t, serdetest.Decode(t, union, serdetest.Encode(t, maps, map[string]any{"id": 1, "buyer": "Ada"})), want)
	serdetest.Equal(t, serdetest.Decode(t, union, serdetest.Encode(t, maps, map[string]any{"id": 2})), Order{ID: 2})

	for topic, opts := range map[string][]Option{"named": {Schema(file), Named("Order")}, "first": {Schema(`[` + order + `,` + ref + `]`)}} {
		s := serdetest.Values(Of[Order](f.Client, opts...), topic)
		serdetest.Equal(t, serdetest.Decode(t, union, serdetest.Encode(t, s, want)), want)
	}
}
