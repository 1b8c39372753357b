package record

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/weirstreams/weir/apps/weir/internal/avroconv"
	"github.com/weirstreams/weir/apps/weir/internal/scalar"
	"github.com/weirstreams/weir/apps/weir/internal/spec"
	"github.com/weirstreams/weir/internal/avrowire"
	"github.com/weirstreams/weir/internal/suggest"
)

// A Ref is a foreign key.
type Ref struct {
	paths []spec.Path
	parts []refPart

	// byValue says that the other side's keys have no text, so a numeric's "7.00" means 7.
	byValue bool
}

// A refPart is a field of the value, or else some of the key's parts: all if to is 0.
type refPart struct {
	field    *Field
	order    order // of the field's own, if it is a record
	from, to int
}

// RefTo checks a foreign key to the rows of a topic. A path that leads into the key needs t.Keys.
func (t *Topic) RefTo(target *Topic, paths []spec.Path) (*Ref, error) {
	r, err := t.ref(paths)
	if err != nil {
		return nil, err
	}
	r.byValue = target.Keys != nil && target.Keys.Schema != nil &&
		!target.Keys.Schema.Contains(func(part *avrowire.Type) bool { return part.Kind == avrowire.String })
	return r, r.check(t, target)
}

func (t *Topic) ref(paths []spec.Path) (r *Ref, err error) {
	r = &Ref{paths: paths, parts: make([]refPart, len(paths))}
	for i := 0; i < len(paths) && err == nil; i++ {
		switch path := paths[i]; {
		case !path.InKey:
			r.parts[i].field, err = t.Field(path)
			r.parts[i].order = t.fieldOrders[path.String()]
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
	name = t.inKey(name)
	under := func(leaf string) bool { return leaf == name || strings.HasPrefix(leaf, name+".") }
	part.from = slices.IndexFunc(t.Keys.Names, under)
	if slices.Equal(t.Keys.Names, []string{""}) {
		return part, path.At.Errorf("the keys of topic %q are single values, with no field %q; write $key", t.Name, name)
	} else if part.from < 0 {
		return part, path.At.Errorf("the keys of topic %q have no field %q; %s", t.Name, name, suggest.Fix(name, t.Keys.Names))
	}
	for part.to = part.from; part.to < len(t.Keys.Names) && under(t.Keys.Names[part.to]); {
		part.to++
	}
	return part, nil
}

// inKey returns what the topic's keys call a field. A key keeps the first name of a column that
// is renamed, which the value has as an alias.
func (t *Topic) inKey(name string) string {
	if t.Keys == nil || t.Type == nil || slices.Contains(t.Keys.Names, name) || t.Type.Index(name) < 0 {
		return name
	}
	i := slices.IndexFunc(t.Keys.Names, t.Type.Fields[t.Type.Index(name)].Is)
	if i < 0 {
		return name
	}
	return t.Keys.Names[i]
}

// keyFields returns the topic's key_fields, as its keys call them.
func (t *Topic) keyFields() (names []string) {
	for _, name := range t.source.KeyFields {
		names = append(names, t.inKey(name))
	}
	return names
}

// leaves returns a path for each part of the foreign key. They are exact unless the topic has
// yet to show what one of the given paths holds, which is then taken for a single value.
func (r *Ref) leaves(t *Topic) (paths []string, exact bool) {
	exact = true
	for i, part := range r.parts {
		var leaves []string
		if part.field == nil && t.Keys != nil {
			for _, name := range t.Keys.Names[part.from:cmp.Or(part.to, len(t.Keys.Names))] {
				leaves = append(leaves, strings.TrimSuffix("$key."+name, "."))
			}
		}
		for _, name := range part.order.names {
			leaves = append(leaves, r.paths[i].String()+"."+name)
		}
		for j := 0; part.field != nil && leaves == nil && j < len(t.Sample); j++ {
			if at, _ := part.field.in(t.Sample[j]); at.scalar().Kind != scalar.Null {
				err := at.leaves(r.paths[i].String(), func(path []byte, _ field) { leaves = append(leaves, string(path)) })
				if err != nil { // that row is the failure policy's matter
					leaves = nil
				}
			}
		}
		if leaves == nil {
			leaves, exact = []string{r.paths[i].String()}, false
		}
		paths = append(paths, leaves...)
	}
	return paths, exact
}

// check refuses a foreign key in the holder's rows that has not the parts of the target's
// keys, or has them in another order. It would match nothing, or the wrong rows.
func (r *Ref) check(holder, target *Topic) error {
	if target.Keys == nil {
		return nil
	}
	wanted, at := target.Keys.Names, r.paths[0].At
	given, exact := r.leaves(holder)
	if exact && len(given) != len(wanted) {
		return at.Errorf("the foreign key %v has %d parts, and the keys of topic %q have %d%s; give a field for each, in their order",
			r.paths, len(given), target.Name, len(wanted), strings.TrimSuffix(": "+strings.Join(wanted, ", "), ": "))
	}
	if ordered, ok := inOrderOf(wanted, given); ok && !slices.Equal(ordered, given) {
		return at.Errorf("the foreign key %v is not in the order of the keys of topic %q; write %s", r.paths, target.Name, strings.Join(ordered, ", "))
	}
	return nil
}

// inOrderOf arranges paths as the names that they end in, if each name has just one. A path
// goes to its longest name, so that tenant_id is not taken for id.
func inOrderOf(names, paths []string) (ordered []string, ok bool) {
	ordered = make([]string, len(names))
	for _, path := range paths {
		place, longest := -1, 0
		for i, name := range names {
			name = suggest.Fold(name)
			if len(name) > longest && strings.HasSuffix(suggest.Fold(path), name) {
				place, longest = i, len(name)
			}
		}
		if place < 0 || ordered[place] != "" {
			return nil, false
		}
		ordered[place] = path
	}
	return ordered, len(paths) == len(names)
}

// Unlike returns a foreign key of the holder's and a key of the target's if, in all that
// was sampled, some part is a number on one side and text on the other.
func (r *Ref) Unlike(holder, target *Topic) (from, to scalar.Key, unlike bool) {
	var refs []scalar.Key
	own, keys := holder.keysOfSample(), target.keysOfSample()
	for i, row := range holder.Sample {
		if ref, ok, _ := r.Of(own[i], row); ok {
			refs = append(refs, ref)
		}
	}
	have, want := kindsOf(refs), kindsOf(keys)
	for i := range min(len(have), len(want)) {
		if have[i]&want[i] == 0 {
			return refs[0], slices.Max(keys), true
		}
	}
	return "", "", false
}

// kindsOf returns, for each part of some keys, a bit for each scalar.Kind that it has.
func kindsOf(keys []scalar.Key) (kinds []uint) {
	for _, key := range keys {
		for i, part := range key.Parts() {
			if i == len(kinds) {
				kinds = append(kinds, 0)
			}
			kinds[i] |= 1 << part.Kind
		}
	}
	return kinds
}

// Of returns the key that a row refers to. As in SQL, there is none if any part is null.
func (r *Ref) Of(key scalar.Key, row Row) (_ scalar.Key, ok bool, err error) {
	parts := make([]scalar.Value, 0, 4)
	for _, part := range r.parts {
		if part.field != nil {
			at, _ := part.field.in(row)
			if r.byValue && at.avro != nil && at.avro.Option(avrowire.String) != nil && at.avro.Option(avrowire.Record) == nil {
				parts = append(parts, avroconv.Operand(at.avro, at.body))
				continue
			}
			parts, err = part.order.appendParts(parts, at)
			if err != nil {
				return "", false, fmt.Errorf("the foreign key %v cannot be used: %w", r.paths, err)
			}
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
