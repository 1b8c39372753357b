package verify

import (
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/weirstreams/weir/apps/weir/internal/avroconv"
	"github.com/weirstreams/weir/apps/weir/internal/record"
	"github.com/weirstreams/weir/apps/weir/internal/scalar"
	"github.com/weirstreams/weir/internal/avrowire"
	"github.com/weirstreams/weir/internal/suggest"
)

// Another program's output may leave fields out and add its own. One item cannot show
// whether it does, or is merely older than its row. So the whole output is surveyed first,
// and only a field that one side never has is left uncompared.

// mostNames bounds the memory for rows whose member names are data.
const mostNames = 10_000

// A nameSet that overflows has every name, so that nothing is excused.
type nameSet struct {
	names    map[string]bool
	overflow bool
}

func (s *nameSet) has(name string) bool { return s.overflow || s.names[name] }

func (s *nameSet) add(name string) {
	if s.has(name) {
		return
	}
	if s.names == nil {
		s.names = map[string]bool{}
	}
	s.names[strings.Clone(name)] = true // or it would keep a whole record alive
	s.overflow = len(s.names) > mostNames
}

func (s *nameSet) sorted() []string { return slices.Sorted(maps.Keys(s.names)) }

func (t *table) learnNames(row record.Row) {
	switch {
	case t.report.Output || row.Body == nil:
	case row.Schema == nil:
		if root := gjson.ParseBytes(row.Body); root.IsObject() {
			root.ForEach(func(name, _ gjson.Result) bool {
				t.names.add(name.Str)
				return true
			})
		}
	case row.Schema != t.named:
		t.named = row.Schema
		if !slices.Contains(t.schemas, row.Schema) {
			t.schemas = append(t.schemas, row.Schema)
		}
		for _, option := range row.Schema.Options() {
			for _, f := range option.Fields {
				t.names.add(t.current(f.Name))
			}
		}
	}
}

// field returns the latest version of a top-level field of an Avro topic, or nil.
func (t *table) field(name string) *avrowire.Field {
	if t.Type != nil {
		if i := t.Type.Index(name); i >= 0 {
			return &t.Type.Fields[i]
		}
	}
	return nil
}

// dropped reports whether a top-level field is a column that its table no longer has.
func (t *table) dropped(name string) bool {
	return t.Current != nil && t.Current.OfTable && t.Current.Index(name) < 0 && t.field(name) != nil
}

// retyped reports whether a member of a row has another type than its field has now.
func (t *table) retyped(member *value) bool {
	if member.field == nil || t.Current == nil || t.Current.Index(member.name) < 0 {
		return false
	}
	return !avroconv.SameType(member.field, &t.Current.Fields[t.Current.Index(member.name)])
}

// current returns what a top-level field is called now.
func (t *table) current(name string) string {
	if f := t.field(name); f != nil {
		return f.Name
	}
	return name
}

// renameRow gives the members of a row the names that the nest's table has now.
func (n *nest) renameRow(v *value) { n.renameUnless(v, func(string) bool { return false }) }

// rename does so for an item of the output, where a nest may have a name that a field has given up.
func (n *nest) rename(v *value) { n.renameUnless(v, n.fills) }

func (n *nest) renameUnless(v *value, stays func(name string) bool) {
	if v.form != object {
		return
	}
	changed := false
	for i := range v.parts {
		part := &v.parts[i]
		if stays(part.name) {
			continue
		}
		name := n.input.current(part.name)
		if part.field != nil && !n.input.names.has(name) && !n.fills(name) {
			for _, alias := range part.field.Aliases {
				alias = n.input.current(alias)
				if n.input.names.has(alias) || n.fills(alias) {
					name = alias
				}
			}
		}
		if name != part.name && !slices.ContainsFunc(v.parts, func(other value) bool { return other.name == name }) {
			part.name, changed = name, true
		}
	}
	if changed {
		v.sortParts()
	}
}

// shown is what the output has in a nest.
type shown struct {
	items int64
	names nameSet
}

// items returns what an owner in the output has in the nest.
func (n *nest) items(owner *value) (items []value, inMap bool) {
	member := owner.member(n.as)
	switch {
	case member == nil || member.Kind == scalar.Null:
	case n.spec.Lookup || member.form == single || member.is(avrowire.Record):
		items = []value{*member}
	default:
		items, inMap = member.parts, member.form == object
	}
	for i := range items {
		n.rename(&items[i])
	}
	return items, inMap
}

func inspectOutput(c *check, root *nest, output *table) error {
	step, finish := c.stage("surveying "+output.Name, output.rows.entries)
	defer finish()
	c.disk.each(output.rows, func(_ scalar.Key, packed []byte) {
		step()
		if len(packed) > 0 {
			family := decode(c.schemas.unpack(packed))
			root.rename(&family)
			root.observe(&family)
		}
	})
	for _, n := range c.nests {
		if err := n.checkShown(output); err != nil {
			return err
		}
	}
	return nil
}

func (n *nest) observe(item *value) {
	n.shown.items++
	if item.form != object {
		return
	}
	for i := range item.parts {
		n.shown.names.add(item.parts[i].name)
	}
	for _, inner := range n.nests {
		items, _ := inner.items(item)
		for i := range items {
			inner.observe(&items[i])
		}
	}
}

// checkShown refuses the mistakes in a call that would otherwise look like total loss.
func (n *nest) checkShown(output *table) error {
	if n.shown.items == 0 {
		return nil
	}
	for _, inner := range n.nests {
		if n.shown.names.has(inner.as) {
			continue
		}
		// JSON may leave out a list that is empty, so there it takes a likely name.
		own := slices.DeleteFunc(n.shown.names.sorted(), func(name string) bool { return n.input.names.has(name) || n.fills(name) })
		if _, near := suggest.Nearest(inner.as, own); near || output.Format == "avro" {
			return inner.spec.As.At.Errorf("nothing in topic %q has the field %q; %s", output.Name, inner.as, suggest.Fix(inner.as, n.shown.names.sorted()))
		}
	}
	for _, path := range n.spec.ID {
		if name := n.input.current(path.Names[0]); !n.shown.names.has(name) || !n.keeps(name) {
			return path.At.Errorf("the items of %s in topic %q do not keep the field %q, so it cannot be their id; name one that they do, or none", n.report.Name, output.Name, name)
		}
	}
	return nil
}

// compares reports whether the output must have a field of the rows. One that the user
// has listed it must.
func (n *nest) compares(name string) bool {
	return n.keeps(name) && (n.fields != nil || n.shown.names.has(name))
}

func (n *nest) uncompared() (onlyInInput, onlyInOutput []string) {
	if n.shown.items == 0 || n.report.Expected == 0 {
		return nil, nil
	}
	onlyInInput = slices.DeleteFunc(n.input.names.sorted(), func(name string) bool { return !n.keeps(name) || n.compares(name) })
	onlyInOutput = slices.DeleteFunc(n.shown.names.sorted(), func(name string) bool {
		return n.fills(name) || n.input.names.has(name) || n.input.field(name) != nil
	})
	return append(onlyInInput, n.equality.leftOut.sorted()...), onlyInOutput
}
