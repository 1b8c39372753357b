package clickhouse

import (
	"fmt"
	"slices"
	"strings"
)

// hashOf goes by way of text, in which a null is a value like any other.
func hashOf(values []string) string {
	return "cityHash64(" + textOf(strings.Join(values, ", ")) + ")"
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

// A rowHash is the same for a tombstone or a record of a shape, and for its row, whatever types the
// columns have had since that was written. It leaves out where the record is.
type rowHash struct {
	hash string

	// The columns that have former forms are hashed one by one, into an array.
	forms   string
	columns []column
}

var noHash = rowHash{hash: "0", forms: "emptyArrayUInt64()"}

func textOf(value string) string { return "toString(tuple(" + value + "))" }

func formHash(text string) string { return "cityHash64(" + plainText(text) + ")" }

func (b *block) rowHash(of shape) rowHash {
	h, values := noHash, []string{"0"}
	var forms []string
	for place, c := range b.columns {
		how, inTombstones, keepsNulls := b.comparedAs(place, of.schema)
		text, deleted := textOf(quote(c.name)), "0"
		if !inTombstones && b.table.has(deletedColumn) {
			deleted = "toUInt8(" + deletedColumn + ") = 1"
		}
		switch {
		case how == leftOut, place < len(of.cleared) && of.cleared[place] == '1':
			continue
		case how == byForms:
			if keepsNulls {
				values = append(values, fmt.Sprintf("if(%s, 0, isNull(%s))", deleted, quote(c.name)))
			}
			h.columns, forms = append(h.columns, c), append(forms, fmt.Sprintf("if(%s, 0, %s)", deleted, formHash(text)))
			continue
		case how == byPlainText:
			text = plainText(text)
		}
		values = append(values, fmt.Sprintf("if(%s, '', %s)", deleted, text))
	}
	h.hash = hashOf(values)
	if len(forms) > 0 {
		h.forms = "[" + strings.Join(forms, ", ") + "]"
	}
	return h
}

// A method is how a column's values are compared.
type method int

const (
	exactly method = iota
	byPlainText
	byForms
	leftOut // the topic does not say what they are
)

// comparedAs also reports whether tombstones fill the column, and whether it is null just if its field
// is. That holds if it has always got a field that is not nested, since no cast makes or fills a null.
func (b *block) comparedAs(place int, schema uint32) (how method, inTombstones, keepsNulls bool) {
	t, c := b.table, b.columns[place]
	if slices.Contains(t.widened, c.name) {
		how = byPlainText
	}
	if t.owns(c.name) {
		if c.name != timestampColumn && c.name != deletedColumn {
			how = leftOut
		}
		return how, true, false
	}
	for _, to := range b.bindings {
		i := slices.Index(to.places, place)
		if to.schema != schema && to.schema != 0 {
			continue
		}
		former := formerPlaces(t.columns, to.layout.Columns)
		if i >= 0 && former[i] >= 0 || slices.Contains(former, columnNamed(t.columns, c.name)) {
			how = max(how, byForms)
		}
		if i < 0 {
			if to.schema != 0 {
				how = max(how, t.fillerComparedAs(c, schema))
			}
			continue
		}
		field := to.layout.Columns[i].Type
		inTombstones = inTombstones || to.schema == 0
		keepsNulls = keepsNulls || to.schema == schema && former[i] < 0 && len(typeFor(field, false).present().parts) == 0
		if c.hasFormerForms(field) {
			how = max(how, byForms)
		} else if c.hasFieldsBeside(field) {
			how = max(how, byPlainText)
		}
	}
	return how, inTombstones, keepsNulls
}

// fillerComparedAs is for a column whose field a schema lacks. If the field has been dropped
// or has had several defaults, a row may have any of them or none, by when it was written.
func (t *table) fillerComparedAs(c column, schema uint32) method {
	expression := t.details[c.name].Expression
	ours, constant := false, true
	for _, p := range c.past {
		made := typeFor(p.Type, false)
		isDefault := expression != "" && t.defaultOf(p.Column, made) == expression
		ours = ours || isDefault
		constant = constant && isDefault && schema < p.Schema && made.present().String() == c.present().String()
	}
	switch {
	case !t.made(c), expression != "" && !ours:
		return leftOut
	case !constant && c.hasFormerFillers():
		return byForms
	}
	return byPlainText // the zero that a row was given need not be that of the column's present type
}

// plainText is a value's text without what depends on the types that it has had: quotes, the spelling of numbers and times, and the kind of its zero.
func plainText(text string) string {
	for _, r := range [][2]string{
		{`(\.\d*?)0+\b`, `\1`},
		{`\btrue\b`, "1"},
		{`(-\d\d)T(\d\d:)`, `\1 \2`},
		{`(\de)\+|(\de-)0|\+00:00`, `\1\2`},
		{`\bInfinity\b`, "inf"},
		{`\bNaN\b`, "nan"},
		{`\b(NULL|false|19[07]0-01-01|0{8}(-0+){4})\b| 00:00:00|\.\B|\\*'`, ""},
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
