package avro

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	tavro "github.com/twmb/avro"

	"github.com/weirstreams/weir/serde/internal/registry"
)

// parseWriter parses the schema that a record names, with those that it refers to.
func parseWriter(w *registry.Writer) (_ *schema, err error) {
	var names tavro.SchemaCache // not shared between ids, because two versions define the same names
	var parsed *tavro.Schema
	for _, text := range append(slices.Clip(w.Referenced), w.Text) {
		// Registries hold names and defaults that the specification forbids, and
		// neither changes how the writer's bytes are read.
		if parsed, err = names.Parse(withoutDefaults(text), tavro.WithLaxNames(nil)); err != nil {
			return nil, fmt.Errorf("schema id %d is not valid Avro (%s); have the producer register a valid schema", w.ID, cause(err))
		}
	}
	return newSchema(parsed)
}

// withoutDefaults removes every default from a schema. Text that is not JSON
// comes back unchanged, for the Avro parser to describe.
func withoutDefaults(text string) string {
	var tree any
	dec := json.NewDecoder(strings.NewReader(text))
	dec.UseNumber()
	if dec.Decode(&tree) != nil {
		return text
	}
	deleteDefaults(tree)
	stripped, err := json.Marshal(tree)
	if err != nil {
		return text
	}
	return string(stripped)
}

func deleteDefaults(tree any) {
	switch tree := tree.(type) {
	case map[string]any:
		delete(tree, "default")
		for _, child := range tree {
			deleteDefaults(child)
		}
	case []any:
		for _, child := range tree {
			deleteDefaults(child)
		}
	}
}
