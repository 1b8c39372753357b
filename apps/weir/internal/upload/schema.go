package upload

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"unicode/utf8"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weirstreams/weir/apps/weir/internal/jsonavro"
	"github.com/weirstreams/weir/apps/weir/internal/jsonline"
	"github.com/weirstreams/weir/apps/weir/internal/record"
	"github.com/weirstreams/weir/internal/avrowire"
	"github.com/weirstreams/weir/serde/schemaregistry"
)

const largestSchema = 1 << 20

// ReadSchema returns the Avro schema in a file. It is compact, so that line endings and
// indentation never make a new version in the registry.
func ReadSchema(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("cannot read the schema: %w", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(jsonline.Decoded(file), largestSchema+1))
	switch {
	case err != nil:
		return "", fmt.Errorf("cannot read the schema: %w", err)
	case len(text) > largestSchema:
		return "", fmt.Errorf("%s is larger than the limit of %d MiB for a schema; check that it is the .avsc file", path, largestSchema>>20)
	case !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0:
		return "", fmt.Errorf("%s is not in UTF-8; save it as UTF-8, or as UTF-16 with a byte-order mark", path)
	}
	// Unlike Compact, Unmarshal says where the mistake is.
	if mistake, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage))); ok {
		line := 1 + bytes.Count(text[:max(mistake.Offset-1, 0)], []byte("\n"))
		return "", fmt.Errorf("%s: line %d: %w; a schema is one JSON value, with no comments or trailing commas", path, line, mistake)
	}
	var compact bytes.Buffer
	_ = json.Compact(&compact, text) // it has been parsed
	// Not avrowire's parser, which forgives what registries already hold.
	if _, err := avro.Parse(compact.String()); err != nil {
		return "", fmt.Errorf("%s is not a valid schema: %.300s; correct it", path, err.Error())
	}
	return compact.String(), nil
}

// avroWriter writes keys or values under a schema that is registered, given, or yet to be inferred.
type avroWriter struct {
	inference *jsonavro.Inference // nil unless the schema is to be inferred
	text      string              // of a schema that is to be registered
	avro      *avrowire.Type
	id        uint32
	encoder   jsonavro.Encoder
}

func (w *avroWriter) learn(line int, v *jsonline.Value) error {
	if w.inference == nil || v == nil {
		return nil
	}
	return w.inference.Add(line, v)
}

// finish fixes the type, once all lines have been learnt.
func (w *avroWriter) finish(name string) (err error) {
	if w.inference != nil && !w.inference.Empty() {
		if w.text, err = w.inference.Schema(name); err != nil {
			return fmt.Errorf("cannot infer a schema: %w; give --schema FILE or --format json", err)
		}
	}
	if w.text != "" {
		w.avro, err = avrowire.Parse(w.text)
	}
	return err
}

func (w *avroWriter) register(registry *schemaregistry.Client, subject string) (err error) {
	if w.text != "" {
		w.id, err = registry.Register(subject, sr.Schema{Schema: w.text})
	}
	return err
}

func (w *avroWriter) write(v *jsonline.Value) ([]byte, error) {
	return w.encoder.Append(record.AppendHeader(make([]byte, 0, record.HeaderSize+len(v.Raw)), w.id), w.avro, v)
}
