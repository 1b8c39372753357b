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

// firstSchema returns that of the block's first value, or 0 if it has none.
func (b *block) firstSchema() uint32 {
	for _, to := range b.bindings {
		if to.schema != 0 {
			return to.schema
		}
	}
	return 0
}

// rowHash is the same for a tombstone or a record of a shape, and for its row, whatever types the
// columns have had since that was written. It leaves out where the record is.
func (b *block) rowHash(of shape) string {
	values := []string{"0"}
	for place, c := range b.columns {
		value, inTombstones := b.comparedAs(place, of.schema)
		switch {
		case place < len(of.cleared) && of.cleared[place] == '1':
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
	if t.owns(c.name) {
		return value, true
	}
	var vacant, converted, floats, nested bool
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
		if retypedToText && len(wanted.parts) > 0 { // the server may have made text of it in its own way, and not JSON
			if !c.keepsSpellingOf(field) {
				return "", false
			}
			nested = true
		}
		floats = floats || retypedToText && field.Kind == rows.Float32
	}
	if floats { // the text may be that of the double which the float had become
		value = fmt.Sprintf("ifNull(toString(toFloat32OrNull(%s)), %[1]s)", value)
	}
	if nested { // the two differ in quotes, escapes and nulls
		value = fmt.Sprintf("replaceRegexpAll(%s, %s, '')", value, literal(`\\(u00[01][0-9a-f]|.)|["'\x00-\x1f]|\bnull\b|\[\]|\{\}`))
	}
	switch {
	case vacant && !t.made(c):
		return "", false
	case vacant && t.details[c.name].Expression != "":
		return t.standIn(c, schema), false
	case converted || vacant: // the zero that a row was given need not be that of the column's present type
		return plainText(value), inTombstones
	}
	return value, inTombstones
}

// keepsSpellingOf reports whether the server's text of a nested field has the items of its JSON. A record's
// lacks the names, and may have gained fields. Bytes, JSON and floats are spelled in other ways.
func (c column) keepsSpellingOf(field *rows.Type) bool {
	if field.Kind == rows.Record || slices.Contains([]rows.Kind{rows.Record, rows.Array, rows.Map, rows.Bytes, rows.JSON, rows.Float32}, field.Item.Kind) {
		return false
	}
	return !slices.ContainsFunc(c.past, func(p pastField) bool { return p.Type.Kind == field.Kind && p.Type.Item.Kind != field.Item.Kind })
}

// standIn is comparedAs for a column with a DEFAULT, whose field a schema lacks. If the field has been
// dropped or has had several defaults, a row may have any of them or none, by when it was written.
func (t *table) standIn(c column, schema uint32) string {
	var defaults []string
	ours, same, earlier, nested := false, true, true, false
	for _, p := range c.past {
		made := typeFor(p.Type, false)
		fill := t.defaultOf(p.Column, made)
		if fill == "" && hasDefault(p.Column) {
			return ""
		}
		isDefault := fill == t.details[c.name].Expression
		ours, earlier, nested = ours || isDefault, earlier && schema < p.Schema, nested || len(made.parts) > 0
		same = same && isDefault && made.present().String() == c.present().String()
		if fill == "" {
			continue
		}
		defaults = append(defaults, plainText(fill))
		if p.Type.Kind == rows.Float32 || p.Type.Kind == rows.Int64 {
			defaults = append(defaults, plainText("toFloat64("+fill+")"))
		}
	}
	value := plainText(quote(c.name))
	switch {
	case !ours, nested && !same:
		return ""
	case same && earlier:
		return value
	}
	slices.Sort(defaults)
	return fmt.Sprintf("if(has([%s], %s), %s, %[2]s)", strings.Join(slices.Compact(defaults), ", "), value, plainText(zeroOf(c.dataType)))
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
