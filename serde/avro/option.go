package avro

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode/utf8"

	tavro "github.com/twmb/avro"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// An Option configures [Of] or [Generic]. Of two schemas, the later wins.
type Option func(*options)

type options struct {
	schema func() (*tavro.Schema, error) // nil if none was given
}

func collect(opts []Option) options {
	var o options
	for _, opt := range opts {
		opt(&o)
	}
	return o
}

// Schema gives a serde its schema as JSON text, such as an embedded .avsc file.
func Schema(text string) Option {
	return func(o *options) {
		o.schema = func() (*tavro.Schema, error) {
			if strings.HasSuffix(text, ".avsc") {
				return nil, fmt.Errorf("avro.Schema takes a schema's text; for a path, use avro.SchemaFile(%q)", text)
			}
			return parseSaved("the text given to avro.Schema", []byte(text))
		}
	}
}

// SchemaFile gives a serde its schema from an .avsc file, which is read when
// the serde is made. The file is UTF-8, or UTF-16 with a byte order mark.
func SchemaFile(path string) Option {
	return func(o *options) {
		o.schema = func() (*tavro.Schema, error) {
			saved, err := os.ReadFile(path)
			if err != nil {
				return nil, fmt.Errorf("read the Avro schema: %w; check the path given to avro.SchemaFile "+
					"(a relative one starts at the working directory), or embed the file and use avro.Schema", err)
			}
			return parseSaved(fmt.Sprintf("schema file %q", path), saved)
		}
	}
}

// parseSaved parses a schema as an editor left it. The text is compacted, so
// that line endings and indentation never make a new version in the registry.
func parseSaved(source string, saved []byte) (*tavro.Schema, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), saved)
	if err != nil || !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
		return nil, fmt.Errorf("%s is in an unknown encoding; save it as UTF-8", source)
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, fmt.Errorf(`%s is empty; it must hold an Avro schema in JSON, such as "string" with its quotes`, source)
	}
	// Unlike Compact, Unmarshal says where the mistake is.
	if mistake, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage))); ok {
		line := 1 + bytes.Count(text[:max(mistake.Offset-1, 0)], []byte("\n"))
		return nil, fmt.Errorf("%s is not JSON: line %d: %w; correct that line (JSON has no comments or trailing commas)", source, line, mistake)
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, text); err != nil {
		return nil, fmt.Errorf("%s is not JSON: %w", source, err)
	}
	parsed, err := tavro.Parse(compact.String())
	if err != nil {
		return nil, fmt.Errorf("%s is not a valid Avro schema: %s; correct it there", source, cause(err))
	}
	return parsed, nil
}
