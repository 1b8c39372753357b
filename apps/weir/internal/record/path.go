package record

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/weirstreams/weir/apps/weir/internal/avrobin"
	"github.com/weirstreams/weir/apps/weir/internal/scalar"
	"github.com/weirstreams/weir/apps/weir/internal/spec"
	"github.com/weirstreams/weir/apps/weir/internal/suggest"
)

// A Field is a path into a topic's rows that is known to lead somewhere.
type Field struct {
	steps []step
}

type step struct {
	names    []string // what the field is called, and was before
	fallback field    // its default, for the rows of a version that lacks it
}

// Field checks a path in the value. For JSON, whose rows need not all have a field, it
// refuses only a name that no sampled row has while some have a name like it.
func (t *Topic) Field(path spec.Path) (*Field, error) {
	f := &Field{}
	within, samples := t.Type, t.jsonSamples()
	for _, name := range path.Names {
		s := step{names: []string{name}}
		var valid []string
		if within != nil {
			record := within.Option(avrobin.Record)
			if record == nil {
				return nil, path.At.Errorf("topic %q has no field %s, as it would be in a value of type %v", t.Name, path, within)
			}
			if i := record.Index(name); i >= 0 {
				found := &record.Fields[i]
				within, s.names = found.Type, append([]string{found.Name}, found.Aliases...)
				if body, err := found.DefaultBytes(); found.HasDefault && err == nil {
					s.fallback = field{avro: found.Type, body: body}
				}
			} else {
				valid = append([]string{}, record.FieldNames()...)
			}
		} else if samples, valid = descend(samples, name); len(samples) > 0 {
			valid = nil
		} else if _, near := suggest.Nearest(name, valid); !near {
			valid = nil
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
			if names = append(names, key); key == name {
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
		if at, found = at.member(s.names...); !found {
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

// Unseen reports whether a topic has JSON rows, and none of those sampled has the field.
func (f *Field) Unseen(t *Topic) bool {
	return t.Type == nil && len(t.Sample) > 0 && !slices.ContainsFunc(t.Sample, func(row Row) bool {
		_, found := f.in(row)
		return found
	})
}

// A Ref is a foreign key.
type Ref struct {
	paths []spec.Path
	parts []refPart
}

// A refPart is a field of the value, or else some of the key's parts: all if to is 0.
type refPart struct {
	field    *Field
	from, to int
}

// Ref checks the paths of a foreign key. One that leads into the key needs t.Keys.
func (t *Topic) Ref(paths []spec.Path) (r *Ref, err error) {
	r = &Ref{paths: paths, parts: make([]refPart, len(paths))}
	for i := 0; i < len(paths) && err == nil; i++ {
		switch path := paths[i]; {
		case !path.InKey:
			r.parts[i].field, err = t.Field(path)
		case len(path.Names) > 0:
			r.parts[i], err = t.keyPart(path)
		}
	}
	return r, err
}

func (t *Topic) keyPart(path spec.Path) (part refPart, err error) {
	name := strings.Join(path.Names, ".")
	if t.Keys == nil {
		return part, path.At.Errorf("topic %q has no record yet that shows where %s is", t.Name, path)
	}
	under := func(leaf string) bool { return leaf == name || strings.HasPrefix(leaf, name+".") }
	if part.from = slices.IndexFunc(t.Keys.Names, under); slices.Equal(t.Keys.Names, []string{""}) {
		return part, path.At.Errorf("the keys of topic %q are single values, with no field %q; write $key", t.Name, name)
	} else if part.from < 0 {
		return part, path.At.Errorf("the keys of topic %q have no field %q; %s", t.Name, name, suggest.Fix(name, t.Keys.Names))
	}
	for part.to = part.from; part.to < len(t.Keys.Names) && under(t.Keys.Names[part.to]); {
		part.to++
	}
	return part, nil
}

// Width returns the number of parts that the foreign key has, if the topic shows it.
func (r *Ref) Width(t *Topic) (n int, known bool) {
	for _, part := range r.parts {
		width := part.to - part.from
		if part.field == nil && width == 0 && t.Keys != nil {
			width = len(t.Keys.Names)
		}
		for i := 0; part.field != nil && width == 0 && i < len(t.Sample); i++ {
			if at, _ := part.field.in(t.Sample[i]); at.scalar().Kind != scalar.Null {
				width = len(at.appendParts(nil))
			}
		}
		if n += width; width == 0 {
			return 0, false
		}
	}
	return n, true
}

// Of returns the key that a row refers to. As in SQL, there is none if any part is null.
func (r *Ref) Of(key scalar.Key, row Row) (_ scalar.Key, ok bool, err error) {
	parts := make([]scalar.Value, 0, 4)
	for _, part := range r.parts {
		if part.field != nil {
			at, _ := part.field.in(row)
			parts = at.appendParts(parts)
			continue
		}
		own := key.Parts()
		if part.to > len(own) {
			return "", false, fmt.Errorf("the key %v has fewer parts than the topic's first had, so %v cannot be found", key, r.paths)
		} else if part.to > 0 {
			own = own[part.from:part.to]
		}
		parts = append(parts, own...)
	}
	if slices.Contains(parts, scalar.Value{}) {
		return "", false, nil
	}
	if key, err = keyOf(parts); err != nil {
		return "", false, fmt.Errorf("the foreign key %v cannot be used: %w", r.paths, err)
	}
	return key, true, nil
}

// Where checks a filter's fields, and returns it as a function. A nil filter keeps every row.
func (t *Topic) Where(filter *spec.Filter) (keep func(Row) (bool, error), err error) {
	if filter == nil {
		return func(Row) (bool, error) { return true, nil }, nil
	}
	fields := make([]*Field, len(filter.Paths))
	for i := 0; i < len(fields) && err == nil; i++ {
		fields[i], err = t.Field(filter.Paths[i])
	}
	return func(row Row) (bool, error) {
		values := make([]scalar.Value, len(fields))
		for i, f := range fields {
			values[i] = f.In(row)
		}
		return filter.Match(values)
	}, err
}
