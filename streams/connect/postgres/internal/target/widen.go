package target

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// The functions of this file take types as declare writes them.

var spellings = map[string]string{
	"bool": "boolean", "int2": "smallint", "int4": "integer", "int8": "bigint", "float4": "real", "float8": "double precision",
}

// kind is a column's type, or its elements', with no modifier but a numeric's.
func (c column) kind() string {
	if c.Base == "numeric" && c.Modifier >= 0 {
		return fmt.Sprintf("numeric(%d,%d)", (c.Modifier-4)>>16, c.digits())
	}
	return cmp.Or(spellings[c.Base], c.Base)
}

// ladders are types of which each holds all the values of those before it. A local
// time is kept as that time in UTC.
var ladders = [][]string{
	{"smallint", "integer", "bigint"},
	{"smallint", "integer", "double precision"},
	{"real", "double precision"},
	{"date", "timestamp", "timestamptz"},
	{"jsonb", "json"},
}

// mostDigits is the most that a numeric column can declare.
const mostDigits = 1000

// widen returns the narrowest type that holds the values of two others. Text holds any.
func widen(a, b string) string {
	if a == b {
		return a
	}
	for _, ladder := range ladders {
		if i, j := slices.Index(ladder, a), slices.Index(ladder, b); i >= 0 && j >= 0 {
			return ladder[max(i, j)]
		}
	}
	if !isNumber(a) || !isNumber(b) {
		return "text"
	}
	wholeA, scaleA := digitsOf(a)
	wholeB, scaleB := digitsOf(b)
	whole, scale := max(wholeA, wholeB), max(scaleA, scaleB, 0)
	if whole+scale > mostDigits {
		return "numeric"
	}
	return fmt.Sprintf("numeric(%d,%d)", whole+scale, scale)
}

var integers = map[string]struct{ bits, digits int }{"smallint": {16, 5}, "integer": {32, 10}, "bigint": {64, 19}}

func isFloat(t string) bool { return t == "real" || t == "double precision" }

func isNumber(t string) bool {
	return integers[t].bits > 0 || isFloat(t) || strings.HasPrefix(t, "numeric")
}

// digitsOf says how many digits a type of numbers has before the point, and after it.
func digitsOf(t string) (whole, scale int) {
	var precision int
	if _, err := fmt.Sscanf(t, "numeric(%d,%d)", &precision, &scale); err == nil {
		return precision - scale, scale
	}
	return cmp.Or(integers[t].digits, mostDigits+1), 0
}

// promotes reports whether Avro reads one type as another with no loss, so that writers of both may go on side by side.
func promotes(from, to string) bool {
	return from == "integer" && to == "bigint" || (from == "integer" || from == "real") && to == "double precision"
}

// as returns a column's values as a type that holds them. Their text is what the sink would have written.
func (c column) as(to string) string {
	switch name := quote(c.Name); {
	case to == "text" && (c.Base == "timestamp" || c.Base == "timestamptz" || c.Base == "inet" || c.Array):
		return fmt.Sprintf("to_jsonb(%s) #>> '{}'", name)
	case to == "numeric" && isFloat(c.kind()): // a direct cast keeps only 6 or 15 digits
		return name + "::text::numeric"
	default:
		return name + "::" + to
	}
}

// survives is the condition that a column's value is the same in a narrower type. It may fail instead.
func (c column) survives(to string) string {
	format := "to_jsonb(%[1]s::%[2]s) = to_jsonb(%[1]s) OR to_jsonb(%[1]s::%[2]s::%[3]s) = to_jsonb(%[1]s)"
	switch {
	case c.Base != "text":
	case isJSON(to):
		format = "%[1]s::%[2]s IS NOT NULL"
	case isFloat(to):
		format = "%[1]s::%[2]s::text::numeric = %[1]s::numeric"
	default:
		format = "%[1]s::%[2]s::text = %[1]s OR to_jsonb(%[1]s::%[2]s) #>> '{}' = %[1]s"
	}
	return fmt.Sprintf(format, quote(c.Name), to, c.Cast)
}

// retyping is the statement that gives a column another type.
func (c column) retyping(table Name, to string) string {
	return fmt.Sprintf("ALTER TABLE %s ALTER COLUMN %s TYPE %s USING %s", table, quote(c.Name), to, c.as(to))
}

// tooSmall reports whether a value is too large or too exact for a column that is no array.
func (c column) tooSmall(text []byte) bool {
	kind := c.kind()
	switch {
	case c.digits() >= 0 && hasMoreDigits(text, c.digits()):
		return true
	case integers[kind].bits > 0:
		_, err := strconv.ParseInt(string(text), 10, integers[kind].bits)
		return errors.Is(err, strconv.ErrRange) || bytes.ContainsRune(text, '.')
	case c.Base == "numeric":
		whole, _ := digitsOf(kind)
		digits, _, _ := strings.Cut(strings.TrimLeft(string(text), "-0"), ".")
		return len(digits) > whole
	}
	return (c.Base == "varchar" || c.Base == "bpchar") && c.Modifier >= 0 && utf8.RuneCount(text) > int(c.Modifier-4)
}
