package avro

import (
	"errors"
	"fmt"
	"regexp"

	tavro "github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weirstreams/weir/internal/avrowire"
	"github.com/weirstreams/weir/serde/internal/framing"
	"github.com/weirstreams/weir/serde/schemaregistry"
)

// An Option configures [Of] or [Generic]. Of two schemas, the later wins.
type Option func(*options)

type options struct {
	source     *framing.Source // nil if no schema was given
	name       string          // of a derived record; empty for that of its struct
	references []schemaregistry.Reference
	subjects   schemaregistry.SubjectStrategy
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
	return func(o *options) { o.source = framing.Text("avro", ".avsc", text) }
}

// SchemaFile gives a serde its schema from an .avsc file, which is read when
// the serde is made. The file is UTF-8, or UTF-16 with a byte order mark.
func SchemaFile(path string) Option {
	return func(o *options) { o.source = framing.File("avro", path) }
}

// Named gives the record that [Of] derives from a struct a name other than the
// struct's, such as "OrderLine" or, with a namespace, "com.shop.OrderLine". Avro
// reads a record only under its writer's name, though in any namespace. Records
// nested in it keep the names of their structs, and share its namespace.
//
// With a schema that is an array of named types, it chooses the record instead.
func Named(name string) Option {
	return func(o *options) { o.name = name }
}

var validName = regexp.MustCompile(`^[A-Za-z_]\w*(\.[A-Za-z_]\w*)*$`)

// References gives the types that the schema names and does not define.
func References(references ...schemaregistry.Reference) Option {
	return func(o *options) { o.references = append(o.references, references...) }
}

// Subjects replaces [schemaregistry.TopicName] as the way to name the schema's subject.
func Subjects(strategy schemaregistry.SubjectStrategy) Option {
	return func(o *options) { o.subjects = strategy }
}

// A definition is a serde's own schema, as it is used and as it is registered.
type definition struct {
	reader     *schema
	registered framing.Schema
	writeErr   error // why values can only be read
}

// A target is what a serde's values are, as far as its schema depends on that.
type target struct {
	name   string                                   // of the Go type
	derive func(name string) (*tavro.Schema, error) // is called if no schema was given
	fit    func(*schema) error
}

func (o options) define(t target) (d definition, err error) {
	d.registered = framing.Schema{Type: sr.TypeAvro, Subjects: o.subjects}
	var parsed *tavro.Schema
	switch {
	case o.name != "" && !validName.MatchString(o.name):
		err = fmt.Errorf(`avro.Named(%q) is not an Avro name; give one such as "OrderLine" or "com.shop.OrderLine"`, o.name)
	case o.source != nil:
		parsed, err = o.parse(&d.registered)
	case len(o.references) > 0:
		err = errors.New("a schema that is derived from a type has no references; pass avro.Schema or avro.SchemaFile too")
	default:
		if parsed, err = t.derive(o.name); err == nil {
			d.registered.Text = parsed.String()
		}
	}
	if err == nil {
		d.reader, err = newSchema(parsed)
	}
	if err == nil && o.source != nil {
		err = o.choose(&d, t)
	}
	if err != nil {
		return d, err
	}
	if d.reader.root.Kind == avrowire.Record {
		d.registered.Record = d.reader.root.Name
	}
	return d, t.fit(d.reader)
}

// choose narrows a list of named types to one record, unless the values fit it as a union.
func (o options) choose(d *definition, t target) error {
	switch lists := d.reader.listsTypes(); {
	case !lists && o.name != "":
		return errors.New("avro.Named is for a schema that is derived from a type, or lists several; leave it out, and name the record in the schema")
	case !lists, o.name == "" && t.fit(d.reader) == nil:
		return nil
	}
	picked, err := d.reader.pick(o.name, t.name)
	if err != nil {
		return err
	}
	d.registered.Text, d.registered.References = picked.String(), nil
	d.reader, err = newSchema(picked)
	return err
}

// parse fills in what is registered, and returns the schema with its references inlined.
func (o options) parse(registered *framing.Schema) (parsed *tavro.Schema, err error) {
	all, err := o.source.Fill(registered, o.references)
	if err != nil {
		return nil, err
	}
	var names tavro.SchemaCache
	for _, ref := range all {
		if _, err := names.Parse(ref.Schema); err != nil {
			return nil, fmt.Errorf("reference %q is not a valid Avro schema: %s; correct it, or add to its References", ref.Name, cause(err))
		}
	}
	if parsed, err = names.Parse(registered.Text); err != nil {
		return nil, fmt.Errorf("%s is not a valid Avro schema: %s; correct it there", o.source, cause(err))
	}
	return parsed, nil
}
