package clickhouse

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/weirstreams/weir/streams/connect/internal/rows"
)

// A dataType is a ClickHouse type, as a tree.
type dataType struct {
	family    string   // such as "Decimal" or "Array"
	arguments []string // as they are written, if they are not types
	parts     []column // the types in the brackets, which only in a Tuple have names
}

type column struct {
	name string
	*dataType
	past []pastField // the last first
}

func wrap(family string, inner ...*dataType) *dataType {
	t := &dataType{family: family}
	for _, part := range inner {
		t.parts = append(t.parts, column{name: "", dataType: part})
	}
	return t
}

// parseType reads a type as the server prints it. One that lacks what its family needs
// is given a family that nothing knows, so that no code looks for what is not there.
func parseType(text string) *dataType {
	family, inside, _ := strings.Cut(strings.TrimSpace(text), "(")
	t := &dataType{family: family, arguments: splitList(strings.TrimSuffix(inside, ")"))}
	if !t.complete() {
		return &dataType{family: family + "(" + strings.Join(t.arguments, ", ") + ")"}
	}
	if !slices.Contains([]string{"Nullable", "LowCardinality", "Array", "Map", "Tuple"}, family) {
		return t
	}
	for _, argument := range t.arguments {
		name, rest := cutName(argument)
		if !strings.HasPrefix(rest, " ") { // what looked like a name is the family
			name, rest = "", argument
		}
		t.parts = append(t.parts, column{name: name, dataType: parseType(rest)})
	}
	t.arguments = nil
	return t
}

// longestFixedString is the server's own limit.
const longestFixedString = 1<<24 - 1

// complete is for a type whose arguments have yet to be made parts.
func (t *dataType) complete() bool {
	switch t.family {
	case "Nullable", "LowCardinality", "Array", "Enum8", "Enum16":
		return len(t.arguments) >= 1
	case "Map":
		return len(t.arguments) >= 2
	case "FixedString":
		return t.number(0) >= 1 && t.number(0) <= longestFixedString
	}
	return true
}

// splitList splits at the commas that are in no brackets or quotes, and ends at a bracket that it did not open.
func splitList(text string) (items []string) {
	depth, start, end := 0, 0, len(text)
	for i := 0; i < end; i++ {
		switch text[i] {
		case '\'', '`':
			_, rest := cutName(text[i:])
			i = len(text) - len(rest) - 1
		case '(':
			depth++
		case ')':
			depth--
			if depth < 0 {
				end = i
			}
		case ',':
			if depth == 0 {
				items, start = append(items, strings.TrimSpace(text[start:i])), i+1
			}
		}
	}
	if last := strings.TrimSpace(text[start:end]); last != "" {
		items = append(items, last)
	}
	return items
}

// cutName takes from the start of a text a word, or what is in quotes.
func cutName(text string) (name, rest string) {
	if text == "" || text[0] != '`' && text[0] != '\'' {
		if end := strings.IndexAny(text, " ("); end >= 0 {
			return text[:end], text[end:]
		}
		return text, ""
	}
	var plain []byte
	for i := 1; i < len(text); i++ {
		c := text[i]
		if c == text[0] {
			return string(plain), text[i+1:]
		}
		if c == '\\' && i+1 < len(text) {
			i++
			c = text[i]
			if strings.IndexByte("bfnrt0", c) >= 0 {
				c = "\b\f\n\r\t\x00"[strings.IndexByte("bfnrt0", c)]
			}
		}
		plain = append(plain, c)
	}
	return string(plain), ""
}

func (t *dataType) String() string {
	inside := slices.Clone(t.arguments)
	for _, part := range t.parts {
		inside = append(inside, part.definition())
	}
	if len(inside) == 0 {
		return t.family
	}
	return t.family + "(" + strings.Join(inside, ", ") + ")"
}

func (c column) definition() string {
	if c.name == "" {
		return c.String()
	}
	return quote(c.name) + " " + c.String()
}

// number returns an argument, or 0 if there is none.
func (t *dataType) number(i int) (n int) {
	if i < len(t.arguments) {
		n, _ = strconv.Atoi(t.arguments[i]) // the server printed it
	}
	return n
}

const maxDecimalDigits = 76

// typeFor returns the type that a column is created with. It is optional if rows may lack it.
func typeFor(from *rows.Type, optional bool) *dataType {
	optional = optional || from.Nullable
	text := "String"
	switch from.Kind {
	case rows.Array:
		return wrap("Array", typeFor(from.Item, false))
	case rows.Map:
		return wrap("Map", wrap("String"), typeFor(from.Item, false))
	case rows.Record:
		// A tuple cannot be null, so its fields are. ClickHouse keeps the name "null" for itself.
		if len(from.Fields) > 0 && fieldNamed(from.Fields, "null") < 0 {
			t := wrap("Tuple")
			for _, field := range from.Fields {
				t.parts = append(t.parts, column{name: field.Name, dataType: typeFor(field.Type, optional)})
			}
			return t
		}
	case rows.Decimal:
		if from.Precision <= maxDecimalDigits {
			text = fmt.Sprintf("Decimal(%d, %d)", from.Precision, from.Scale)
		}
	case rows.Timestamp, rows.LocalTimestamp:
		text = fmt.Sprintf("DateTime64(%d, 'UTC')", from.Scale)
	default:
		if plain, ok := plainTypes[from.Kind]; ok {
			text = plain
		}
	}
	if optional {
		return wrap("Nullable", parseType(text))
	}
	return parseType(text)
}

var plainTypes = map[rows.Kind]string{
	rows.Bool: "Bool", rows.Int32: "Int32", rows.Int64: "Int64", rows.Float32: "Float32", rows.Float64: "Float64",
	rows.UUID: "UUID", rows.Date: "Date32",
}

func fieldNamed(fields []rows.Column, name string) int {
	return slices.IndexFunc(fields, func(f rows.Column) bool { return f.Name == name })
}

func columnNamed(columns []column, name string) int {
	return slices.IndexFunc(columns, func(c column) bool { return c.name == name })
}

// holdsItemsOf reports whether both types are arrays, or both are maps.
func (t *dataType) holdsItemsOf(from *rows.Type) bool {
	return t.family == "Array" && from.Kind == rows.Array || t.family == "Map" && from.Kind == rows.Map
}

// item returns the type of an array's items, or of a map's values.
func (t *dataType) item() *dataType { return t.parts[len(t.parts)-1].dataType }

func (t *dataType) hasFields() bool {
	return t.family == "Tuple" && len(t.parts) > 0 && t.parts[0].name != ""
}

// sent returns the type in which values travel, from which the server casts with no loss.
func (t *dataType) sent() *dataType {
	switch t.family {
	case "LowCardinality":
		return t.parts[0].sent()
	case "Enum8", "Enum16":
		return wrap("String")
	}
	return t.mapParts((*dataType).sent)
}

// mapParts returns a copy of the type in which each part has been replaced.
func (t *dataType) mapParts(replace func(*dataType) *dataType) *dataType {
	changed := &dataType{t.family, t.arguments, slices.Clone(t.parts)}
	for i, part := range t.parts {
		changed.parts[i].dataType = replace(part.dataType)
	}
	return changed
}

// with returns the type with a Nullable one in place of one of its parts.
func (t *dataType) with(part, replacement *dataType) *dataType {
	for inner := t; ; inner = inner.parts[0].dataType {
		if inner == part {
			return replacement
		}
		if inner.family != "Nullable" && inner.family != "LowCardinality" {
			break
		}
	}
	changed := t.mapParts(func(inner *dataType) *dataType { return inner.with(part, replacement) })
	if t.family == "Map" && changed.parts[0].family == "Nullable" { // a key cannot be
		changed.parts[0].dataType = wrap("String")
	}
	return changed
}
