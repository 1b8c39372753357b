package schemaregistry_test

import (
	"encoding/binary"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weirstreams/weir/serde/avro"
	"github.com/weirstreams/weir/serde/internal/serdetest"
	"github.com/weirstreams/weir/serde/jsonschema"
	"github.com/weirstreams/weir/serde/protobuf"
	"github.com/weirstreams/weir/serde/schemaregistry"
)

func idOf(record []byte) uint32 { return binary.BigEndian.Uint32(record[1:]) }

var owned = &sr.SchemaMetadata{Properties: map[string]string{"owner": "payments"}}

func TestNoAutoRegisterFindsAnAvroSchemaInAnotherForm(t *testing.T) {
	const own = `{"type":"record","name":"R","fields":[{"name":"at","type":{"type":"long","logicalType":"timestamp-millis"}}]}`
	f := serdetest.NewRegistry(t, schemaregistry.NoAutoRegister())
	s := serdetest.Values(avro.Generic(f.Client, avro.Schema(own)), "t")
	value := map[string]any{"at": int64(1)}

	f.Server.SeedSchema("t-value", 1, 5, sr.Schema{Schema: strings.Replace(own, "millis", "micros", 1)})
	f.Server.SeedSchema("t-value", 2, 6, sr.Schema{Schema: strings.Replace(own, `"at"`, `"on"`, 1)})
	serdetest.Misconfigured(t, serdetest.ErrOf(s.Append(nil, value)), "auto-registration is off")

	f.Server.SeedSchema("t-value", 3, 7, sr.Schema{Schema: strings.Replace(own, `"name":"R"`, `"doc":"A row","name":"R"`, 1), SchemaMetadata: owned})
	serdetest.Equal(t, idOf(serdetest.Encode(t, s, value)), 7)
}

func TestNoAutoRegisterFindsSchemasThatHaveMetadata(t *testing.T) {
	f := serdetest.NewRegistry(t, schemaregistry.NoAutoRegister())
	// The fake's own lookup pays no heed to metadata.
	f.Server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPost {
			http.Error(w, noSuchSchema, http.StatusNotFound)
		}
		return r.Method == http.MethodPost
	})
	f.Server.SeedSchema("j-value", 1, 3, sr.Schema{Type: sr.TypeJSON, Schema: `{"type":"integer"}`, SchemaMetadata: owned})
	f.Server.SeedSchema("j-value", 2, 4, sr.Schema{Type: sr.TypeJSON, Schema: `{"title": "Name", "type": "string"}`, SchemaMetadata: owned})
	s := serdetest.Values(jsonschema.Of[string](f.Client, jsonschema.Schema(`{"type":"string","title":"Name"}`)), "j")
	serdetest.Equal(t, idOf(serdetest.Encode(t, s, "a")), 4)

	f.Server.SeedSchema("a-value", 1, 5, sr.Schema{Schema: strings.ReplaceAll(fromThenTo, ",", ", "), SchemaMetadata: owned})
	id, err := f.Client.Register("a-value", sr.Schema{Schema: fromThenTo})
	serdetest.NoError(t, err)
	serdetest.Equal(t, id, 5)
}

func TestNoAutoRegisterFindsAProtobufFileThatWasRegisteredAsText(t *testing.T) {
	order := serdetest.ShopMessage(t, "shop.Order", `{"id": 1, "labels": {"a": "b"}, "total": {"cents": 5}}`)
	for change, found := range map[[2]string]bool{
		{"", ""}:                                                true,
		{"Money total", ".shop.Money total"}:                    true,
		{"message Refund {", "message Refusal {"}:               true,
		{"sint64 cents", "int64 cents"}:                         false,
		{"int32 count = 2", "int32 count = 3"}:                  false,
		{"repeated Line", "Line"}:                               false,
		{"Money total", "Refund total"}:                         false,
		{"map<string, string>", "map<int32, int32>"}:            false,
		{"message Order {", "message First {} message Order {"}: false,
	} {
		f := serdetest.NewRegistry(t, schemaregistry.NoAutoRegister())
		references := []sr.SchemaReference{}
		for i, name := range []string{"money", "product", "order"} {
			text, err := os.ReadFile(filepath.Join(serdetest.ShopDir(t), "shop", name+".proto"))
			serdetest.NoError(t, err)
			f.Server.SeedSchema(name+"-value", 1, 10+i, sr.Schema{
				Type: sr.TypeProtobuf, Schema: strings.Replace(string(text), change[0], change[1], 1), References: references,
			})
			references = append(references, sr.SchemaReference{Name: "shop/" + name + ".proto", Subject: name + "-value", Version: 1})
		}
		record, err := serdetest.Values(protobuf.Dynamic(f.Client, order.Descriptor()), "order").Append(nil, order)
		if found != (err == nil) || found && idOf(record) != 12 {
			t.Errorf("with the change %q, got %q, %v", change, record, err)
		}
	}
}
