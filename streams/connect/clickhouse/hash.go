package clickhouse

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weirstreams/weir/streams/connect/internal/rows"
)

// hashOf goes by way of text, in which a null is a value like any other.
func hashOf(values []string) string {
	return "cityHash64(toString(tuple(" + strings.Join(values, ", ") + ")))"
}

// keyHash is that of a mirror's key. An appended table has none.
func (t *table) keyHash() string {
	if t.mode != Mirror {
		return "0"
	}
	var names []string
	for _, name := range t.sortedBy() {
		names = append(names, quote(name))
	}
	return hashOf(names)
}

// schemas returns those of the block's values, or just 0 if it has none.
func (b *block) schemas() []uint32 {
	var schemas []uint32
	for _, to := range b.bindings {
		if to.schema != 0 && !slices.Contains(schemas, to.schema) {
			schemas = append(schemas, to.schema)
		}
	}
	if schemas == nil {
		return []uint32{0}
	}
	return schemas
}

// rowHash is the same for a tombstone or a record of a schema, and for its row, whatever types the
// columns have had since that was written. It leaves out where the record is.
func (b *block) rowHash(schema uint32) string {
	values := []string{"0"}
	for place, c := range b.columns {
		value, inTombstones := b.comparedAs(place, schema)
		switch {
		case value == "" || b.table.owns(c.name) && c.name != timestampColumn && c.name != deletedColumn:
		case inTombstones || !b.table.has(deletedColumn):
			values = append(values, value)
		default:
			values = append(values, fmt.Sprintf("if(toUInt8(%s) = 1, '', toString(tuple(%s)))", deletedColumn, value))
		}
	}
	return hashOf(values)
}

// comparedAs returns the form in which a column's values are compared, or "" if the topic does not say what they are.
func (b *block) comparedAs(place int, schema uint32) (value string, inTombstones bool) {
	t, c := b.table, b.columns[place]
	value = quote(c.name)
	if t.expiresValues(c.name) {
		return "", false
	} else if t.owns(c.name) {
		return value, true
	}
	var vacant, converted, floats bool
	for _, to := range b.bindings {
		i := slices.Index(to.places, place)
		if to.schema != schema && to.schema != 0 {
			continue
		} else if i < 0 {
			vacant = vacant || to.schema != 0
			continue
		}
		field := to.layout.Columns[i].Type
		wanted := typeFor(field, false).present()
		inTombstones, converted = inTombstones || to.schema == 0, converted || wanted.String() != c.present().String()
		retypedToText := c.present().family == "String" && t.made(c)
		if retypedToText && len(wanted.parts) > 0 { // the server has made text of it in its own way, and not JSON
			return "", false
		}
		floats = floats || retypedToText && field.Kind == rows.Float32
	}
	if floats { // the text may be that of the double which the float had become
		value = fmt.Sprintf("ifNull(toString(toFloat32OrNull(%s)), %[1]s)", value)
	}
	switch {
	case vacant && (!t.made(c) || t.details[c.name].Expression != ""):
		return "", false
	case converted || vacant: // the zero that a row was given need not be that of the column's present type
		return plainText(value), inTombstones
	}
	return value, inTombstones
}

// plainText is a value without what depends on the types that it has had: quotes, the spelling of numbers and times, and the kind of its zero.
func plainText(value string) string {
	text := "toString(tuple(" + value + "))"
	for _, r := range [][2]string{
		{`(\.\d*?)0+\b`, `\1`},
		{`\btrue\b`, "1"},
		{`(-\d\d)T(\d\d:)`, `\1 \2`},
		{`(\de)\+|(\de-)0|\+00:00`, `\1\2`},
		{`\bInfinity\b`, "inf"},
		{`\bNaN\b`, "nan"},
		{`\b(NULL|false|19[07]0-01-01|0{8}(-0+){4})\b| 00:00:00|\.\B|'`, ""},
		{`([(,\[:])0([),\]}])`, `\1\2`},
		{`([(,\[:])0([),\]}])`, `\1\2`}, // neighbours share a comma
	} {
		text = fmt.Sprintf("replaceRegexpAll(%s, %s, %s)", text, literal(r[0]), literal(r[1]))
	}
	return text
}

// lacksColumn reports whether a field of some row has no column to go to.
func (b *block) lacksColumn() bool {
	return slices.ContainsFunc(b.bindings, func(to *binding) bool { return slices.Contains(to.places[:len(to.layout.Columns)], -1) })
}
