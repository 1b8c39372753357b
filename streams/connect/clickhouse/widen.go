package clickhouse

import (
	"fmt"
	"slices"

	"github.com/weirstreams/weir/streams/connect/internal/rows"
)

// A widener works out the type that holds both what a column has and what a schema brings. So a
// type only ever grows, and the records of old and new schemas may come in any order.
type widener struct {
	schema uint32

	retypes bool // or else it only adds fields to tuples
	empties bool // the place of a field that the schema has dropped becomes Nullable
}

// widen takes a type that is optional if it is in a record that may be null.
func (w widener) widen(t *dataType, from *rows.Type, optional bool) *dataType {
	optional = optional || from.Nullable
	wider := t.mapParts(func(part *dataType) *dataType { return part })
	switch {
	case t.holdsItemsOf(from):
		wider.parts[len(t.parts)-1].dataType = w.widen(t.item(), from.Item, false)
	case t.family == "Nullable":
		return w.widen(t.parts[0].dataType, from, optional).nullable()
	case t.hasFields() && from.Kind == rows.Record:
		places := match(t.parts, from.Fields)
		for i, part := range t.parts {
			if !slices.Contains(places, i) {
				wider.parts[i].dataType = w.vacate(part)
			}
		}
		for i, field := range from.Fields {
			if place := places[i]; place >= 0 {
				wider.parts[place].dataType = w.widen(t.parts[place].dataType, field.Type, optional)
			} else {
				wider.parts = append(wider.parts, column{name: field.Name, dataType: typeFor(field.Type, true)})
			}
		}
	case w.retypes && slices.Contains(madeFamilies, t.family):
		wider = common(t, typeFor(from, false).present())
		if optional {
			return wider.orNull()
		}
	}
	return wider
}

// vacate is for a column that the schema has no field for. A zero there would pass for a value.
func (w widener) vacate(c column) *dataType {
	if w.retypes && w.empties && c.droppedBy(w.schema) {
		return c.orNull()
	}
	return c.dataType
}

// madeFamilies are those that typeFor gives. A column of any other was changed by hand.
var madeFamilies = []string{"Bool", "Int32", "Int64", "Float32", "Float64", "Decimal", "Date32", "DateTime64", "UUID", "String", "Array", "Map", "Tuple"}

// integerDigits are those of the integers among madeFamilies.
var integerDigits = map[string]int{"Bool": 1, "Int32": 10, "Int64": 19}

// common returns a type for the values of two plain types. Text is the last resort, and holds all.
func common(a, b *dataType) *dataType {
	either := func(families ...string) bool {
		return slices.Contains(families, a.family) || slices.Contains(families, b.family)
	}
	both := func(families ...string) bool {
		return slices.Contains(families, a.family) && slices.Contains(families, b.family)
	}
	switch {
	case a.String() == b.String():
		return a
	case both("Bool", "Int32", "Int64"):
		if integerDigits[a.family] > integerDigits[b.family] {
			return a
		}
		return b
	case both("Int32", "Int64", "Float32", "Float64") && either("Float32", "Float64"):
		return wrap("Float64")
	case both("Int32", "Int64", "Decimal"):
		whole := func(t *dataType) int { return integerDigits[t.family] + t.number(0) - t.number(1) }
		scale := max(a.number(1), b.number(1))
		if digits := max(whole(a), whole(b)) + scale; digits <= maxDecimalDigits {
			return parseType(fmt.Sprintf("Decimal(%d, %d)", digits, scale))
		}
	case both("Date32", "DateTime64"):
		if a.family == "DateTime64" && a.number(0) >= b.number(0) {
			return a
		}
		// 64 bits of nanoseconds end in 2262, and the server would wrap what is later.
		if b.number(0) < 9 {
			return b
		}
	}
	return wrap("String")
}

// present returns the type of the values that are not null.
func (t *dataType) present() *dataType {
	if t.family == "Nullable" {
		return t.parts[0].dataType
	}
	return t
}

func (t *dataType) nullable() *dataType { return wrap("Nullable", t.present()) }

// orNull makes a type Nullable if it is a plain one that the sink makes.
func (t *dataType) orNull() *dataType {
	if len(t.parts) > 0 || !slices.Contains(madeFamilies, t.family) {
		return t
	}
	return t.nullable()
}
