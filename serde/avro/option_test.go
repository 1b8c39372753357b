package avro

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/weirstreams/weir/serde/internal/serdetest"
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
