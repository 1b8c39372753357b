package nest

import (
	"encoding/binary"
	"fmt"
	"regexp"

	"github.com/weirstreams/weir/apps/weir/internal/avroconv"
	"github.com/weirstreams/weir/apps/weir/internal/record"
	"github.com/weirstreams/weir/internal/avrowire"
)

// A layout is one version of the output's Avro schema, and the way to it from each
// version of each input. It does not change.
type layout struct {
	root    *avrowire.Type
	text    string
	writers []map[*record.Schema]*writer // by table
}

// A writer either converts a row whole, or makes it slot by slot. With neither, it copies it.
type writer struct {
	whole avroconv.Converter
	slots []slot
}

// A slot is a field of the output: the nest with that number, or else one of the row's.
type slot struct {
	avroconv.Source
	nest     int
	nullable bool // for a nest
}

// newLayout holds all versions that the registry has now, and those that are met, by table.
func newLayout(tables []*table, met [][]*record.Schema) (l *layout, err error) {
	l = &layout{writers: make([]map[*record.Schema]*writer, len(tables))}
	if l.root, err = l.derive(tables[0], met); err != nil {
		return nil, err
	}
	if l.text, err = l.root.Text(); err != nil {
		return nil, fmt.Errorf("the inputs' schemas give no valid one for the output: %w; leave the field out with `fields`", err)
	}
	return l, nil
}

// derive returns the type of a table's rows in the output.
func (l *layout) derive(t *table, met [][]*record.Schema) (*avrowire.Type, error) {
	merged, versions, err := t.topic.Merge(t.fields, met[t.index])
	if err != nil {
		return nil, err
	}
	if merged == nil {
		return nil, fmt.Errorf("the registry no longer has a schema for topic %q; restore subject %q", t.topic.Name, t.topic.Name+"-value")
	}
	out := merged
	if len(t.nests) > 0 || len(t.fields) > 0 {
		if merged.Kind != avrowire.Record {
			return nil, fmt.Errorf("the rows of topic %q are of type %v, and only a record has fields to keep or to fill", t.topic.Name, merged)
		}
		out = merged.Only(t.fields) // a copy, so a type that contains itself is whole there
	}
	filled := map[int]int{}
	for i, n := range t.nests {
		item, err := l.derive(n.table, met)
		if err != nil {
			return nil, err
		}
		at, err := n.place(out, item, t.topic)
		if err != nil {
			return nil, err
		}
		filled[at] = i
	}

	l.writers[t.index] = map[*record.Schema]*writer{}
	for _, version := range versions {
		if l.writers[t.index][version], err = newWriter(version.Type, out, filled); err != nil {
			return nil, fmt.Errorf("topic %q, schema id %d: %w", t.topic.Name, version.ID, err)
		}
	}
	return out, nil
}

var avroName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// place gives a record the nest's field, and returns its number. Where the owner declares
// the field, its items keep their name, so that the owner's schema can read the output.
func (n *nest) place(out, item *avrowire.Type, owner *record.Topic) (at int, err error) {
	as := n.spec.As
	if !avroName.MatchString(as.Text) {
		return 0, as.At.Errorf("Avro does not allow %q as a field's name; use letters, digits and _", as.Text)
	}
	var declared *avrowire.Type
	if i := owner.Type.Index(as.Text); i >= 0 {
		declared = n.itemOf(owner.Type.Fields[i].Type)
	}
	if declared != nil && declared.Kind == avrowire.Record && item.Kind == avrowire.Record {
		item = item.Only(nil)
		item.Name, item.Aliases = declared.Name, declared.Aliases
	}

	at = out.Index(as.Text)
	if at < 0 {
		at, out.Fields = len(out.Fields), append(out.Fields, avrowire.Field{Name: as.Text})
	} else if replacesRef := n.spec.Lookup && n.spec.On[0].String() == as.Text; n.itemOf(out.Fields[at].Type) == nil && !replacesRef {
		return 0, as.At.Errorf("the rows of topic %q have a field %q of type %v, which would be lost; choose another name, or leave it out with `fields`",
			owner.Name, as.Text, out.Fields[at].Type)
	}
	f := &out.Fields[at]
	nullable := n.spec.Lookup || f.Type != nil && f.Type.Kind == avrowire.Union
	f.Type, f.HasDefault = item, true
	if !n.spec.Lookup {
		f.Type, f.Default = &avrowire.Type{Kind: avrowire.Array, Item: item}, []any{}
	}
	if nullable {
		f.Type, f.Default = avrowire.Nullable(f.Type), nil
	}
	if n.spec.Lookup && item.Kind == avrowire.Union {
		return 0, as.At.Errorf("the rows of topic %q are of type %v, and a lookup cannot embed a union", n.topic.Name, item)
	}
	return at, nil
}

// itemOf returns the type of the rows in a field that could hold the nest, and otherwise nil.
func (n *nest) itemOf(field *avrowire.Type) *avrowire.Type {
	if n.spec.Lookup {
		return field.Option(avrowire.Record)
	}
	list := field.Option(avrowire.Array)
	if list == nil {
		return nil
	} else if item := list.Item.Option(avrowire.Record); item != nil {
		return item
	}
	return list.Item
}

func newWriter(from, to *avrowire.Type, filled map[int]int) (w *writer, err error) {
	w = &writer{}
	if len(filled) == 0 {
		if !avroconv.SameBytes(from, to) {
			w.whole, err = avroconv.Convert(from, to)
		}
		return w, err
	}
	w.slots = make([]slot, len(to.Fields))
	for i := 0; i < len(w.slots) && err == nil; i++ {
		if nest, ok := filled[i]; ok {
			w.slots[i] = slot{nest: nest, nullable: to.Fields[i].Type.Kind == avrowire.Union}
		} else {
			w.slots[i].nest = -1
			w.slots[i].Source, err = avroconv.SourceOf(from, &to.Fields[i])
		}
	}
	return w, err
}

// The indexes of the branches of an avrowire.Nullable, as Avro writes them.
const (
	absent  = 0
	present = 2
)

// append reports false if a row has a schema that the layout does not hold.
func (l *layout) append(dst []byte, t *table, n *node) (_ []byte, ok bool) {
	w := l.writers[t.index][n.Schema]
	switch {
	case w == nil:
		return dst, false
	case w.whole != nil:
		dst, _ = w.whole(dst, n.Body)
		return dst, true
	case w.slots == nil:
		return append(dst, n.Body...), true
	}
	fields, _ := n.Schema.Split(make([][]byte, 0, 16), n.Body)
	for i := range w.slots {
		if s := &w.slots[i]; s.nest < 0 {
			dst = s.Append(dst, fields)
		} else if dst, ok = l.appendPart(dst, t.nests[s.nest], n.parts[s.nest], s.nullable); !ok {
			return dst, false
		}
	}
	return dst, true
}

func (l *layout) appendPart(dst []byte, n *nest, part []node, nullable bool) (_ []byte, ok bool) {
	switch {
	case n.spec.Lookup && len(part) == 0:
		return append(dst, absent), true
	case n.spec.Lookup:
		return l.append(append(dst, present), n.table, &part[0])
	case nullable:
		dst = append(dst, present)
	}
	part = n.sorted(part)
	if len(part) > 0 {
		dst = binary.AppendVarint(dst, int64(len(part)))
	}
	for i := range part {
		if dst, ok = l.append(dst, n.table, &part[i]); !ok {
			return dst, false
		}
	}
	return append(dst, 0), true
}
