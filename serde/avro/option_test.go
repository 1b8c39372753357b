package avro

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/weirstreams/weir/serde/internal/serdetest"
	"github.com/weirstreams/weir/serde/schemaregistry"
)

func saved(t *testing.T, content []byte) Option {
	t.Helper()
	path := filepath.Join(t.TempDir(), "saved.avsc")
	serdetest.NoError(t, os.WriteFile(path, content, 0o600))
	return SchemaFile(path)
}

func TestSchemaGetsOneIDHoweverItWasSaved(t *testing.T) {
	plain, err := os.ReadFile("testdata/child.avsc")
	serdetest.NoError(t, err)
	utf16 := func(order unicode.Endianness) []byte {
		out, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().Bytes(plain)
		serdetest.NoError(t, err)
		return out
	}
	f := serdetest.NewRegistry(t)
	want := serdetest.Encode(t, serdetest.Values(Of[Child](f.Client, childFile), "children"), child)

	for name, content := range map[string][]byte{
		"BOM":      append([]byte("\ufeff"), plain...),
		"CRLF":     bytes.ReplaceAll(plain, []byte("\n"), []byte("\r\n")),
		"tabs":     bytes.ReplaceAll(plain, []byte("  "), []byte("\t")),
		"UTF-16LE": utf16(unicode.LittleEndian),
		"UTF-16BE": utf16(unicode.BigEndian),
	} {
		t.Run(name, func(t *testing.T) {
			for _, opt := range []Option{saved(t, content), Schema(string(content))} {
				serdetest.Equal(t, serdetest.Encode(t, serdetest.Values(Of[Child](f.Client, opt), "children"), child), want)
			}
		})
	}
}

func TestBadSchemaIsReportedWithItsFix(t *testing.T) {
	r := serdetest.NewRegistry(t).Client
	refusesEveryUse(t, Of[Child](r, SchemaFile("testdata/absent.avsc")), "absent.avsc", "working directory")
	refusesEveryUse(t, Of[Child](r, Schema("child.avsc")), "avro.SchemaFile")
	refusesEveryUse(t, Of[Child](r, saved(t, nil)), "saved.avsc", "empty")
	refusesEveryUse(t, Of[Child](r, saved(t, []byte("{\n\"type\": \"string\",\n}"))), "saved.avsc", "line 3")
	refusesEveryUse(t, Of[string](r, saved(t, []byte("{\"type\":\"string\",\"doc\":\"Z\xfcrich\"}"))), "UTF-8")
	refusesEveryUse(t, Of[string](r, Schema(`"text"`)), "not a valid Avro schema", "text")
}

type quantity struct {
	Units int64 `avro:"units"`
}

func TestANamedStructReadsRecordsOfThatName(t *testing.T) {
	f := serdetest.NewRegistry(t)
	written := f.Produce(`{"type": "record", "name": "Value", "namespace": "db.stock", "fields": [{"name": "units", "type": "long"}]}`,
		map[string]any{"units": 7})

	serdetest.Permanent(t, serdetest.ErrOf(Of[quantity](f.Client).Decode(written)), "avro.Named")
	for _, name := range []string{"Value", "db.stock.Value", "other.Value"} {
		serdetest.Equal(t, serdetest.Decode(t, Of[quantity](f.Client, Named(name)), written), quantity{Units: 7})
	}
}

func TestANamedStructIsWrittenUnderThatName(t *testing.T) {
	f := serdetest.NewRegistry(t)
	named := Of[quantity](f.Client, Named("com.shop.Stock"), Subjects(schemaregistry.RecordName))
	written := serdetest.Encode(t, serdetest.Values(named, "stock"), quantity{Units: 7})

	serdetest.Equal(t, f.Server.SubjectExists("com.shop.Stock"), true)
	serdetest.Equal[any](t, consume(f, written), map[string]any{"units": int64(7)})
}

func TestAMisplacedNameIsReportedWithItsFix(t *testing.T) {
	r := serdetest.NewRegistry(t).Client
	refusesEveryUse(t, Of[Child](r, Named("Kid"), childFile), "avro.Named", "in the schema")
	refusesEveryUse(t, Of[string](r, Named("Text")), "avro.Named", "string is not one")
	for _, name := range []string{"order-line", "shop.", ".Line", "1st"} {
		refusesEveryUse(t, Of[Child](r, Named(name)), name, "not an Avro name")
	}
}
