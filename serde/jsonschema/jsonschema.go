package jsonschema

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"

	validator "github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/serde/internal/framing"
	"github.com/weirstreams/weir/serde/internal/jsonlayout"
	"github.com/weirstreams/weir/serde/internal/registry"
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
	return func(o *options) { o.source = framing.Text("jsonschema", ".json", text) }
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

// Of returns the serde that writes a T as [serde.JSON] does, under the schema from
// [Schema] or [SchemaFile]. It refuses to write a value that the schema does not allow.
// It reads what was written under any JSON Schema, if that fits into a T.
//
// Of does not contact the registry and never fails. A bad schema is reported when
// the app starts and by every use.
//
// The serde is a [serde.Binder], a [serde.Canonical] and a [serde.Checker]. It
// writes only once it is bound to a topic, which a topology does by itself.
func Of[T any](client *schemaregistry.Client, opts ...Option) serde.Serde[T] {
	var o options
	for _, opt := range opts {
		opt(&o)
	}
	schema, rules, err := o.define()
	if err != nil {
		return framing.Broken[T](err)
	}
	plain := serde.JSON[T]()
	format := framing.Format[T]{
		Schema: schema, Append: checked(plain, rules), DecodeBody: plain.Decode, Own: plain.Decode,
		For:  func(*registry.Writer) (framing.Decoder[T], error) { return plain.Decode, nil },
		Same: func(w *registry.Writer) bool { return same(schema, w) },
	}
	format.Family, format.Layout = jsonlayout.Of[T]()
	return framing.New(client, format)
}

// same leaves out of account what a registry keeps beside a schema, and the subjects of its references.
func same(own framing.Schema, w *registry.Writer) bool {
	references, err := framing.Flatten(own.References)
	return err == nil && registry.SameJSON(own.Text, w.Text) && !slices.ContainsFunc(references, func(ref schemaregistry.Reference) bool {
		return !slices.ContainsFunc(w.Referenced, func(text string) bool { return registry.SameJSON(ref.Schema, text) })
	})
}

func checked[T any](plain serde.Serde[T], rules *validator.Schema) func([]byte, T) ([]byte, error) {
	return func(dst []byte, v T) ([]byte, error) {
		out, err := plain.Append(dst, v)
		if err != nil {
			return dst, err
		}
		tree, err := validator.UnmarshalJSON(bytes.NewReader(out[len(dst):]))
		if err == nil {
			err = rules.Validate(tree)
		}
		if err != nil {
			return dst, fmt.Errorf("encode %v under its JSON Schema: %s; give it a value that the schema allows", reflect.TypeFor[T](), oneLine(err))
		}
		return out, nil
	}
}
