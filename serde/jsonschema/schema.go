package jsonschema

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	validator "github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weirstreams/weir/serde/internal/framing"
	"github.com/weirstreams/weir/serde/schemaregistry"
)

// home is the base URL of a schema with no "$id". It is never loaded.
var home = &url.URL{Scheme: "schema", Host: "own", Path: "/"}

// define returns the schema as it is registered, and as values are checked against it.
func (o options) define() (registered framing.Schema, rules *validator.Schema, err error) {
	if o.source == nil {
		return registered, nil, errors.New("jsonschema.Of needs a schema; pass jsonschema.Schema or jsonschema.SchemaFile")
	}
	registered = framing.Schema{Type: sr.TypeJSON, Subjects: o.subjects}
	if _, err = o.source.Fill(&registered, o.references); err != nil {
		return registered, nil, err
	}

	compiler := validator.NewCompiler()
	compiler.DefaultDraft(validator.Draft7) // as the registry assumes
	compiler.UseLoader(validator.SchemeURLLoader{})
	if err = add(compiler, home, registered.Text, registered.References); err == nil {
		rules, err = compiler.Compile(home.String())
	}
	if unknown, ok := errors.AsType[*validator.LoadURLError](err); ok {
		return registered, nil, fmt.Errorf("%s refers to %q, which it was not given; add that with jsonschema.References",
			o.source, strings.TrimPrefix(unknown.URL, home.String()))
	} else if err != nil {
		return registered, nil, fmt.Errorf("%s is not a valid JSON Schema: %s; correct it there", o.source, oneLine(err))
	}
	registered.Record = rules.Title
	return registered, rules, nil
}

// add puts a schema at a place, and each of its references where its "$ref" leads.
func add(compiler *validator.Compiler, at *url.URL, text string, references []schemaregistry.Reference) error {
	tree, err := validator.UnmarshalJSON(strings.NewReader(text))
	if err != nil {
		return err
	}
	if err := compiler.AddResource(at.String(), tree); errors.As(err, new(*validator.ResourceExistsError)) {
		return nil // two schemas use it
	} else if err != nil {
		return err
	}
	object, _ := tree.(map[string]any)
	if id, ok := object["$id"].(string); ok {
		if at, err = at.Parse(id); err != nil {
			return err
		}
	}
	for _, ref := range references {
		target, err := at.Parse(ref.Name)
		if err == nil {
			err = add(compiler, target, ref.Schema, ref.References)
		}
		if err != nil {
			return fmt.Errorf("reference %q: %w", ref.Name, err)
		}
	}
	return nil
}

// oneLine gives the validator's error as text, which keeps its types out of this
// package's API.
func oneLine(err error) string {
	text := err.Error()
	if _, causes, several := strings.Cut(text, "\n"); several {
		text = causes // the first line only names the schema
	}
	return fmt.Sprintf("%.500s", strings.TrimPrefix(strings.Join(strings.Fields(text), " "), "- "))
}
