package jsonschema

import (
	"fmt"
	"strings"

	"github.com/weirstreams/weir/serde/internal/framing"
	"github.com/weirstreams/weir/serde/schemaregistry"
)

// An Option configures [Of]. Of two schemas, the later wins.
type Option func(*options)

type options struct {
	source     *framing.Source // nil if no schema was given
	references []schemaregistry.Reference
	subjects   schemaregistry.SubjectStrategy
}

// Schema gives a serde its schema as text, such as an embedded file.
func Schema(text string) Option {
	return func(o *options) {
		o.source = &framing.Source{Name: "the text given to jsonschema.Schema", Saved: []byte(text)}
		if strings.HasSuffix(text, ".json") {
			o.source.Err = fmt.Errorf("jsonschema.Schema takes a schema's text; for a path, use jsonschema.SchemaFile(%q)", text)
		}
	}
}

// SchemaFile gives a serde its schema from a file, which is read when the serde is
// made. The file is UTF-8, or UTF-16 with a byte order mark.
func SchemaFile(path string) Option {
	return func(o *options) { o.source = framing.File("jsonschema", path) }
}

// References gives the schemas that a "$ref" names. No other is ever loaded.
func References(references ...schemaregistry.Reference) Option {
	return func(o *options) { o.references = append(o.references, references...) }
}

// Subjects replaces [schemaregistry.TopicName] as the way to name the schema's subject.
func Subjects(strategy schemaregistry.SubjectStrategy) Option {
	return func(o *options) { o.subjects = strategy }
}
