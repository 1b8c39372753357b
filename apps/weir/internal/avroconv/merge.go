package avroconv

import (
	"fmt"
	"slices"

	"github.com/weirstreams/weir/internal/avrowire"
)

// Merge returns one type for a schema's versions, which are given newest first:
//
//   - a field that an older version lacks keeps its default, or else becomes nullable;
//   - a field that was dropped stays, as a nullable one;
//   - an int widens to a long, a float to a double, and an enum gains symbols;
//   - a single value whose type has changed in any other way has the newest type, which some
//     older values may not fit. Anything else becomes a union.
func Merge(versions ...*avrowire.Type) *avrowire.Type {
	return (&merger{}).merge(versions)
}

// Hold is a [Merge] that holds every value of every version, and can read what was written with
// any of them. A type that has changed becomes a union. Two that a union cannot have both
// of become a wider decimal, if they are decimals, or else the newer one and a string.
func Hold(versions ...*avrowire.Type) *avrowire.Type {
	return (&merger{holdAll: true}).merge(versions)
}

// A merger changes only copies, of which it has one for each name.
type merger struct {
	holdAll bool
	exact   bool // see sameMeaning
	named   map[string]*avrowire.Type
	met     map[[2]*avrowire.Type]bool
}

func (m *merger) merge(versions []*avrowire.Type) *avrowire.Type {
	m.named, m.met = map[string]*avrowire.Type{}, map[[2]*avrowire.Type]bool{}
	merged := m.adopt(versions[0])
	for _, older := range versions[1:] {
		merged = m.absorb(merged, older)
	}
	return merged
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
	options, needsText := own.Options(), false
	for _, old := range older.Options() {
		switch i := counterpart(options, old, older); {
		case i >= 0 && options[i].Size == old.Size && sameMeaning(options[i], old, m.exact):
			m.widen(options[i], old)
		case i >= 0 && m.holdAll:
			needsText = !reconcile(options[i], old) || needsText
		case i < 0 && (m.holdAll || !isSingle(old) || !isOneSingle(own)):
			options = append(slices.Clip(options), m.adopt(old))
		}
	}
	if needsText && !slices.ContainsFunc(options, func(t *avrowire.Type) bool { return t.Kind == avrowire.String }) {
		options = append(slices.Clip(options), &avrowire.Type{Kind: avrowire.String})
	}
	if own.Kind != avrowire.Union && len(options) == 1 {
		return own
	}
	return &avrowire.Type{Kind: avrowire.Union, Branches: options}
}

// isOneSingle reports whether a type is that of a single value, which may be null.
func isOneSingle(t *avrowire.Type) bool {
	nulls := count(t.Options(), func(option *avrowire.Type) bool { return option.Kind == avrowire.Null })
	return count(t.Options(), isSingle) == 1 && len(t.Options()) == 1+nulls
}

// reconcile makes a type hold another of its kind whose bytes mean something else, if it can.
func reconcile(own, old *avrowire.Type) bool {
	switch {
	case own.Kind == avrowire.String:
		own.Logical, own.Props = "", nil
	case own.Kind == avrowire.Bytes && own.Logical == "decimal" && old.Logical == "decimal":
		whole := max(own.Precision-own.Scale, old.Precision-old.Scale)
		own.Scale = max(own.Scale, old.Scale)
		own.Precision = whole + own.Scale
	default:
		return false
	}
	return true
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
	for i, j := range own.Places(old) {
		switch f := own.Fields[i]; {
		case j >= 0:
			m.exact, kept[j] = hasColumns(own), true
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
	// A reader would take the field that now has a name for the one that once had it.
	names := own.FieldNames()
	for i, f := range own.Fields {
		own.Fields[i].Aliases = slices.DeleteFunc(slices.Clone(f.Aliases), func(alias string) bool { return slices.Contains(names, alias) })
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
