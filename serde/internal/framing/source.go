package framing

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/weirstreams/weir/serde/schemaregistry"
)

// A Source is a schema in JSON as an editor left it, or why it could not be read.
type Source struct {
	name  string // for messages
	saved []byte
	err   error
}

// Text takes the schema that was given to the Schema of a package. One that ends in the extension is a path.
func Text(pkg, extension, text string) *Source {
	s := &Source{name: "the text given to " + pkg + ".Schema", saved: []byte(text)}
	if strings.HasSuffix(text, extension) {
		s.err = fmt.Errorf("%s.Schema takes a schema's text; for a path, use %[1]s.SchemaFile(%q)", pkg, text)
	}
	return s
}

// File reads the schema that was given to the SchemaFile of a package.
func File(pkg, path string) *Source {
	saved, err := os.ReadFile(path)
	if err != nil {
		err = fmt.Errorf("read the schema: %w; check the path given to %s.SchemaFile "+
			"(a relative one starts at the working directory), or embed the file and use %[2]s.Schema", err, pkg)
	}
	return &Source{name: fmt.Sprintf("schema file %q", path), saved: saved, err: err}
}

func (s *Source) String() string { return s.name }

// Fill gives a schema this text and some references, and returns those flattened.
func (s *Source) Fill(schema *Schema, references []schemaregistry.Reference) (all []schemaregistry.Reference, err error) {
	if schema.Text, err = s.compact(); err != nil {
		return nil, err
	}
	if schema.References, err = compactAll(references); err != nil {
		return nil, err
	}
	return Flatten(schema.References)
}

// compact returns the text in one form, so that line endings and indentation never
// make a new version in the registry.
func (s *Source) compact() (string, error) {
	if s.err != nil {
		return "", s.err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), s.saved)
	if err != nil || !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
		return "", fmt.Errorf("%s is in an unknown encoding; save it as UTF-8", s.name)
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return "", fmt.Errorf(`%s is empty; it must hold a schema in JSON, such as {"type": "string"}`, s.name)
	}
	// Unlike Compact, Unmarshal says where the mistake is.
	if mistake, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage))); ok {
		line := 1 + bytes.Count(text[:max(mistake.Offset-1, 0)], []byte("\n"))
		return "", fmt.Errorf("%s is not JSON: line %d: %w; correct that line (JSON has no comments or trailing commas)", s.name, line, mistake)
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, text); err != nil {
		return "", fmt.Errorf("%s is not JSON: %w", s.name, err)
	}
	return compact.String(), nil
}

// compactAll returns a copy of references in which every schema is compact.
func compactAll(references []schemaregistry.Reference) (_ []schemaregistry.Reference, err error) {
	references = slices.Clone(references)
	for i := 0; err == nil && i < len(references); i++ {
		ref := &references[i]
		source := Source{name: fmt.Sprintf("the Schema of reference %q", ref.Name), saved: []byte(ref.Schema)}
		if ref.Schema, err = source.compact(); err == nil {
			ref.References, err = compactAll(ref.References)
		}
	}
	return references, err
}
