package framing

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/weirstreams/weir/serde/schemaregistry"
)

// A Source is a schema in JSON as an editor left it, or why it could not be read.
type Source struct {
	Name  string // for messages
	Saved []byte
	Err   error
}

// File reads the schema that was given to the SchemaFile of a package.
func File(pkg, path string) *Source {
	saved, err := os.ReadFile(path)
	if err != nil {
		err = fmt.Errorf("read the schema: %w; check the path given to %s.SchemaFile "+
			"(a relative one starts at the working directory), or embed the file and use %[2]s.Schema", err, pkg)
	}
	return &Source{Name: fmt.Sprintf("schema file %q", path), Saved: saved, Err: err}
}

// Compact returns the text in one form, so that line endings and indentation never
// make a new version in the registry.
func (s *Source) Compact() (string, error) {
	if s.Err != nil {
		return "", s.Err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), s.Saved)
	if err != nil || !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
		return "", fmt.Errorf("%s is in an unknown encoding; save it as UTF-8", s.Name)
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return "", fmt.Errorf(`%s is empty; it must hold a schema in JSON, such as {"type": "string"}`, s.Name)
	}
	// Unlike Compact, Unmarshal says where the mistake is.
	if mistake, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage))); ok {
		line := 1 + bytes.Count(text[:max(mistake.Offset-1, 0)], []byte("\n"))
		return "", fmt.Errorf("%s is not JSON: line %d: %w; correct that line (JSON has no comments or trailing commas)", s.Name, line, mistake)
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, text); err != nil {
		return "", fmt.Errorf("%s is not JSON: %w", s.Name, err)
	}
	return compact.String(), nil
}

// CompactAll returns a copy of references in which every schema is compact.
func CompactAll(references []schemaregistry.Reference) (_ []schemaregistry.Reference, err error) {
	references = slices.Clone(references)
	for i := 0; err == nil && i < len(references); i++ {
		ref := &references[i]
		source := Source{Name: fmt.Sprintf("the Schema of reference %q", ref.Name), Saved: []byte(ref.Schema)}
		if ref.Schema, err = source.Compact(); err == nil {
			ref.References, err = CompactAll(ref.References)
		}
	}
	return references, err
}
