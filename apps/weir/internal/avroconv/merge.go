package avroconv

import (
	"fmt"
	"slices"

	"github.com/weirstreams/weir/internal/avrowire"
)

// Merge returns a type that holds the values of all of a schema's versions exactly. They
// are given newest first. It can read whatever a Merge of fewer versions wrote:
//
//   - a field that an older version lacks keeps its default, or else becomes nullable;
//   - a field that was dropped stays, as a nullable one;
//   - an int widens to a long, a float to a double, and an enum gains symbols;
//   - a field whose type has changed in any other way becomes a union.
//
// It fails where the same bytes have two meanings, as when a decimal's scale changes.
func Merge(versions ...*avrowire.Type) (*avrowire.Type, error) {
	m := merger{named: map[string]*avrowire.Type{}, met: map[[2]*avrowire.Type]bool{}}
	merged := m.adopt(versions[0])
	for _, older := range versions[1:] {
		merged = m.absorb(merged, older)
	}
	return merged, m.err
}

// A merger changes only copies, of which it has one for each name.
type merger struct {
	named map[string]*avrowire.Type
	met   map[[2]*avrowire.Type]bool
	field string
	err   error
}

func (m *merger) adopt(t *avrowire.Type) *avrowire.Type {
	if have := m.named[t.Name]; have != nil && have.Kind == t.Kind {
		return m.absorb(have, t)
	}
	own := new(*t)
	own.Fields, own.Branches = slices.Clone(t.Fields), slices.Clone(t.Branches)
	m.met[[2]*avrowire.Type{own, t}] = true
	if t.Name != "" {
		m.named[t.Name] = own
	}
	if t.Item != nil {
		own.Item = m.adopt(t.Item)
	}
	for i, f := range t.Fields {
		own.Fields[i].Type = m.adopt(f.Type)
	}
	for i, branch := range t.Branches {
		own.Branches[i] = m.adopt(branch)
	}
	return own
}

func (m *merger) absorb(own, older *avrowire.Type) *avrowire.Type {
	options := own.Options()
	for _, old := range older.Options() {
		if i := counterpart(options, old, older); i >= 0 {
			m.widen(options[i], old)
		} else {
			options = append(slices.Clip(options), m.adopt(old))
		}
	}
	if own.Kind != avrowire.Union && len(options) == 1 {
		return own
	}
	return &avrowire.Type{Kind: avrowire.Union, Branches: options}
}

// counterpart returns which of some options takes the values of t, itself an option of from.
func counterpart(options []*avrowire.Type, t, from *avrowire.Type) int {
	sameKind := func(other *avrowire.Type) bool { return other.Kind == t.Kind }
	for _, fits := range []func(*avrowire.Type) bool{
		func(o *avrowire.Type) bool {
			return sameKind(o) && (o.Name == t.Name || slices.Contains(o.Aliases, t.Name))
		},
		func(o *avrowire.Type) bool { // renamed, if there is nothing else that it could be
			return sameKind(o) && count(options, sameKind) == 1 && count(from.Options(), sameKind) == 1
		},
		func(o *avrowire.Type) bool {
			kinds := [2]avrowire.Kind{min(o.Kind, t.Kind), max(o.Kind, t.Kind)}
			return (kinds == [2]avrowire.Kind{avrowire.Int, avrowire.Long} || kinds == [2]avrowire.Kind{avrowire.Float, avrowire.Double}) && o.Logical == t.Logical && from.Option(o.Kind) == nil
		},
	} {
		if i := slices.IndexFunc(options, fits); i >= 0 {
			return i
		}
	}
	return -1
}

func count(types []*avrowire.Type, is func(*avrowire.Type) bool) (n int) {
	for _, t := range types {
		if is(t) {
			n++
		}
	}
	return n
}

func (m *merger) widen(own, old *avrowire.Type) {
	if m.met[[2]*avrowire.Type{own, old}] {
		return
	}
	m.met[[2]*avrowire.Type{own, old}] = true
	if own.Size != old.Size || own.Logical != "" && old.Logical != "" && (own.Logical != old.Logical || own.Scale != old.Scale) {
		m.err = fmt.Errorf("field %q has changed from %s to %s, and no one type holds both", m.field, describe(old), describe(own))
	}
	if own.Logical != "" {
		own.Precision = max(own.Precision, old.Precision)
	}
	own.Kind, own.Symbols = max(own.Kind, old.Kind), union(own.Symbols, old.Symbols, "")
	own.Aliases = union(own.Aliases, append([]string{old.Name}, old.Aliases...), own.Name)
	if own.Item != nil {
		own.Item = m.absorb(own.Item, old.Item)
	}
	if own.Kind == avrowire.Record {
		m.widenRecord(own, old)
	}
}

func (m *merger) widenRecord(own, old *avrowire.Type) {
	kept := make([]bool, len(old.Fields))
	for i := range len(own.Fields) { // which a recursive type may add to meanwhile
		switch f, j := own.Fields[i], old.IndexOf(&own.Fields[i]); {
		case j >= 0:
			m.field, kept[j] = f.Name, true
			f.Type = m.absorb(f.Type, old.Fields[j].Type)
			f.Aliases = union(f.Aliases, old.Fields[j].Aliases, f.Name)
			own.Fields[i] = f
		case !f.HasDefault:
			own.Fields[i] = optional(f)
		}
	}
	for j, f := range old.Fields {
		if !kept[j] && own.Index(f.Name) < 0 {
			f.Type = m.adopt(f.Type)
			own.Fields = append(own.Fields, optional(f))
		}
	}
}

func optional(f avrowire.Field) avrowire.Field {
	f.Type, f.Default, f.HasDefault = avrowire.Nullable(f.Type), nil, true
	return f
}

func union(have, more []string, except string) []string {
	for _, name := range more {
		if name != except && !slices.Contains(have, name) {
			have = append(slices.Clip(have), name)
		}
	}
	return have
}

func describe(t *avrowire.Type) string {
	switch {
	case t.Logical == "decimal" && t.Kind == avrowire.Bytes:
		return fmt.Sprintf("a decimal of scale %d", t.Scale)
	case t.Kind == avrowire.Fixed:
		return fmt.Sprintf("a %v of %d bytes and scale %d", t, t.Size, t.Scale)
	}
	return t.String()
}
