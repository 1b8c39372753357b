package jsonschema_test

import (
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weirstreams/weir/serde/internal/serdetest"
	"github.com/weirstreams/weir/serde/jsonschema"
	"github.com/weirstreams/weir/serde/schemaregistry"
)

type sale struct {
	ID   int64    `json:"id"`
	Tags []string `json:"tags"`
}

const saleSchema = `{
  "type": "object",
  "properties": {"id": {"type": "integer", "maximum": 9007199254740993}, "tags": {"type": "array"}}
}`

func TestOnlyWhatTheSchemaAllowsIsWritten(t *testing.T) {
	s := serdetest.Values(jsonschema.Of[sale](serdetest.NewRegistry(t).Client, jsonschema.Schema(saleSchema)), "t")
	largest := sale{ID: 1<<53 + 1, Tags: []string{"<a>"}}
	record := serdetest.Encode(t, s, largest)
	serdetest.Equal(t, string(record), "\x00\x00\x00\x00\x01"+`{"id":9007199254740993,"tags":["<a>"]}`)
	serdetest.Equal(t, serdetest.Decode(t, s, record), largest)

	out, err := s.Append([]byte("kept"), sale{ID: 1<<53 + 2, Tags: []string{}})
	serdetest.Permanent(t, err, "/id", "maximum")
	serdetest.Equal(t, string(out), "kept")
	serdetest.Permanent(t, serdetest.ErrOf(s.Append(nil, sale{})), "/tags", "null")
}

func TestARecordUnderAnotherSchemaIsReadIfItFits(t *testing.T) {
	f := serdetest.NewRegistry(t)
	s, header := jsonschema.Of[sale](f.Client, jsonschema.Schema(saleSchema)), string(f.Header(sr.Schema{Type: sr.TypeJSON, Schema: "{}"}))
	serdetest.Equal(t, serdetest.Decode(t, s, []byte(header+`{"note": "new", "id": 7}`)), sale{ID: 7})
	for record, cause := range map[string]string{
		header + `{"id": "7"}`:         "cannot unmarshal string",
		header + `{"id": 7`:            "unexpected EOF",
		header + `{} {}`:               "exactly one",
		header:                         "empty",
		`{"id": 7}`:                    "serde.JSON",
		string(f.Produce(`"long"`, 7)): "AVRO, not JSON Schema",
	} {
		serdetest.Permanent(t, serdetest.ErrOf(s.Decode([]byte(record))), cause)
	}
}

func TestReferencesAreRegisteredAndEnforced(t *testing.T) {
	id := schemaregistry.Reference{Name: "id.json", Subject: "id", Schema: `{"minimum": 1}`}
	base := schemaregistry.Reference{Name: "base.json", Subject: "base", Schema: `{"properties": {"id": {"$ref": "id.json"}}}`, References: []schemaregistry.Reference{id}}
	for _, own := range []string{"", `"$id": "https://example.com/schemas/sale.json",`} {
		f := serdetest.NewRegistry(t)
		schema := jsonschema.Schema(`{` + own + `"allOf": [{"$ref": "base.json"}, {"$ref": "id.json"}]}`)
		s := serdetest.Values(jsonschema.Of[sale](f.Client, schema, jsonschema.References(base, id)), "t")
		serdetest.Encode(t, s, sale{ID: 1})
		serdetest.Permanent(t, serdetest.ErrOf(s.Append(nil, sale{})), "minimum")
		got, _ := f.Server.GetSchema("base", 1)
		serdetest.Equal(t, got.References, []sr.SchemaReference{{Name: "id.json", Subject: "id", Version: 1}})
	}
}

func saved(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "saved.json")
	serdetest.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestASchemaGetsOneIDHoweverItWasSaved(t *testing.T) {
	f, value := serdetest.NewRegistry(t), sale{Tags: []string{}}
	want := serdetest.Encode(t, serdetest.Values(jsonschema.Of[sale](f.Client, jsonschema.Schema(saleSchema)), "t"), value)
	file := jsonschema.SchemaFile(saved(t, "\ufeff"+strings.ReplaceAll(saleSchema, "\n", "\r\n\r\n")))
	serdetest.Equal(t, serdetest.Encode(t, serdetest.Values(jsonschema.Of[sale](f.Client, file), "t"), value), want)
}

func TestABadSchemaIsReportedWithItsFix(t *testing.T) {
	client := serdetest.NewRegistry(t).Client
	onDisk := url.URL{Scheme: "file", Path: filepath.ToSlash(saved(t, "{}"))}
	for cause, opts := range map[string][]jsonschema.Option{
		"needs a schema":             nil,
		`SchemaFile("sale.json")`:    {jsonschema.Schema("sale.json")},
		"working directory":          {jsonschema.SchemaFile("absent.json")},
		"line 2":                     {jsonschema.Schema("{\n,}")},
		"not a valid JSON Schema":    {jsonschema.Schema(`{"type": "text"}`)},
		`refers to "other.json"`:     {jsonschema.Schema(`{"$ref": "other.json"}`)},
		`saved.json", which it was`:  {jsonschema.Schema(`{"$ref": "` + onDisk.String() + `"}`)},
		"give it both":               {jsonschema.Schema("{}"), jsonschema.References(schemaregistry.Reference{Name: "a", Schema: "{}"})},
		`reference "a" is empty`:     {jsonschema.Schema("{}"), jsonschema.References(schemaregistry.Reference{Name: "a", Subject: "a"})},
		"a JSON Schema with a title": {jsonschema.Schema("{}"), jsonschema.Subjects(schemaregistry.RecordName)},
	} {
		s := serdetest.Values(jsonschema.Of[sale](client, opts...), "t")
		serdetest.Misconfigured(t, serdetest.Check(t, s), cause)
		serdetest.Misconfigured(t, serdetest.ErrOf(s.Append(nil, sale{})), cause)
	}
}
