package record

import (
	"slices"

	"github.com/tidwall/gjson"

	"github.com/weirstreams/weir/apps/weir/internal/avroconv"
	"github.com/weirstreams/weir/apps/weir/internal/scalar"
	"github.com/weirstreams/weir/apps/weir/internal/spec"
	"github.com/weirstreams/weir/internal/avrowire"
	"github.com/weirstreams/weir/internal/suggest"
)

// A Field is a path into a topic's rows that is known to lead somewhere.
type Field struct {
	path  spec.Path
	steps []step
}

type step struct {
	names    []string // what the user calls the field, and then all that it has been called
	fallback field    // its default, for the rows of a version that lacks it
}

// Field checks a path in the value. For JSON, whose rows need not all have a field, it
// refuses only a name that no sampled row has while some have a name like it.
func (t *Topic) Field(path spec.Path) (*Field, error) {
	f := &Field{path: path}
	within, samples := t.Type, t.jsonSamples()
	for _, name := range path.Names {
		s := step{names: []string{name}}
		var valid []string
		if within != nil {
			record := within.Option(avrowire.Record)
			if record == nil {
				return nil, path.At.Errorf("topic %q has no field %s, as it would be in a value of type %v", t.Name, path, within)
			}
			if i := record.Index(name); i >= 0 {
				found := &record.Fields[i]
				within, s.names = found.Type, slices.Concat(s.names, []string{found.Name}, found.Aliases)
				if body, err := found.DefaultBytes(); found.HasDefault && err == nil {
					s.fallback = field{avro: found.Type, body: body}
				}
			} else {
				valid = append([]string{}, record.FieldNames()...)
			}
		} else {
			samples, valid = descend(samples, name)
			if _, near := suggest.Nearest(name, valid); len(samples) > 0 || !near {
				valid = nil
			}
		}
		if valid != nil {
			return nil, path.At.Errorf("topic %q has no field %q; %s", t.Name, name, suggest.Fix(name, valid))
		}
		f.steps = append(f.steps, s)
	}
	return f, nil
}

func (t *Topic) jsonSamples() (samples []gjson.Result) {
	for _, row := range t.Sample {
		if row.Schema == nil {
			samples = append(samples, row.root().json)
		}
	}
	return samples
}

// descend returns the members with a name, and the names of all.
func descend(objects []gjson.Result, name string) (members []gjson.Result, names []string) {
	for _, object := range objects {
		if !object.IsObject() {
			continue
		}
		for key, value := range object.Map() {
			names = append(names, key)
			if key == name {
				members = append(members, value)
			}
		}
	}
	slices.Sort(names)
	return members, slices.Compact(names)
}

func (f *Field) in(row Row) (at field, found bool) {
	at = row.root()
	for _, s := range f.steps {
		if at.avro != nil && at.scalar().Kind != scalar.Nested {
			return field{}, false // a null on the way has no fields, nor their defaults
		}
		at, found = at.member(s.names...)
		if !found {
			at = s.fallback
		}
	}
	return at, found
}

// In returns the field's value in a row, which is null if the row lacks it.
func (f *Field) In(row Row) scalar.Value {
	at, _ := f.in(row)
	return at.scalar()
}

// Operand is In for a value that is to be compared with others.
func (f *Field) Operand(row Row) scalar.Value {
	at, _ := f.in(row)
	if at.avro == nil {
		return at.scalar()
	}
	return avroconv.Operand(at.avro, at.body)
}

// operandAs is Operand for an old row, as if it had been written again in the topic's current
// schema. A value that would not fit is null in a table's row, which the source will replace.
func (f *Field) operandAs(current *Schema, row Row) scalar.Value {
	at, _ := f.in(row)
	now, _ := f.typeIn(current)
	if at.avro == nil || now == nil {
		return f.Operand(row)
	}
	body, _, fits := avroconv.Convert(at.avro, now)(nil, at.body)
	switch {
	case fits:
		return avroconv.Operand(now, body)
	case current.OfTable:
		return scalar.Value{}
	}
	return f.Operand(row)
}

// Name returns what the rows of a schema call a top-level field. The schema is nil for JSON.
func (f *Field) Name(schema *Schema) string {
	for _, name := range f.steps[0].names {
		if schema != nil && schema.Index(name) >= 0 {
			return schema.Fields[schema.Index(name)].Name
		}
	}
	return f.steps[0].names[0]
}

// Path is the one that the user wrote.
func (f *Field) Path() spec.Path { return f.path }

// Unseen reports whether a topic has JSON rows, and none of those sampled has the field.
func (f *Field) Unseen(t *Topic) bool {
	return t.Type == nil && len(t.Sample) > 0 && !slices.ContainsFunc(t.Sample, func(row Row) bool {
		_, found := f.in(row)
		return found
	})
}

// LackedBy reports whether an Avro schema has no such field, and no default stands in for it.
func (f *Field) LackedBy(schema *Schema) bool {
	within, fallback := f.typeIn(schema)
	return within == nil && fallback.scalar().Kind == scalar.Null
}

// typeIn returns nil, and the default that stands in, if the schema lacks the field.
func (f *Field) typeIn(schema *Schema) (within *avrowire.Type, fallback field) {
	within = schema.Type
	for _, s := range f.steps {
		i := -1
		within = within.Option(avrowire.Record)
		if within != nil {
			for j := 0; j < len(s.names) && i < 0; j++ {
				i = within.Index(s.names[j])
			}
		}
		if i < 0 {
			return nil, s.fallback
		}
		within = within.Fields[i].Type
	}
	return within, field{}
}

// Where checks a filter against the topic, and returns it as a function. A nil filter keeps every row.
func (t *Topic) Where(filter *spec.Filter) (keep func(Row) (bool, error), err error) {
	if filter == nil {
		return func(Row) (bool, error) { return true, nil }, nil
	}
	fields := make([]*Field, len(filter.Paths))
	for i, path := range filter.Paths {
		if fields[i], err = t.Field(path); err != nil {
			return nil, err
		}
	}
	keep = func(row Row) (bool, error) {
		values := make([]scalar.Value, len(fields))
		for i, f := range fields {
			values[i] = f.Operand(row)
		}
		kept, err := filter.Match(values)
		if err == nil || row.Schema == t.Current || !slices.Contains(t.versions, row.Schema) {
			return kept, err
		}
		// The filter may be written for a type that the field has had only since.
		for i, f := range fields {
			values[i] = f.operandAs(t.Current, row)
		}
		return filter.Match(values)
	}

	// A filter that fails on some rows is the failure policy's matter, but one that fails
	// wherever it has something to compare is a mistake.
	for _, row := range t.Sample {
		if slices.ContainsFunc(fields, func(f *Field) bool { return f.In(row).Kind != scalar.Null }) {
			if _, err = keep(row); err == nil {
				break
			}
		}
	}
	return keep, err
}
