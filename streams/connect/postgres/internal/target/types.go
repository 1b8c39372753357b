package target

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/weirstreams/weir/streams/connect/internal/rows"
)

// finest is how many digits of a second PostgreSQL keeps.
const finest = 6

var declarations = map[rows.Kind]string{
	rows.Bool: "boolean", rows.Int32: "integer", rows.Int64: "bigint", rows.Float32: "real", rows.Float64: "double precision",
	rows.String: "text", rows.Enum: "text", rows.Bytes: "bytea", rows.UUID: "uuid",
	rows.Date: "date", rows.Time: "time", rows.Timestamp: "timestamptz", rows.LocalTimestamp: "timestamp",
}

// declare returns the type of a new column, which holds every value of the field exactly.
func declare(t *rows.Type, inKey bool) string {
	switch {
	case t.Kind == rows.Decimal:
		return fmt.Sprintf("numeric(%d,%d)", t.Precision, t.Scale)
	case t.Scale > finest:
		return "text"
	case t.Kind == rows.JSON && inKey: // json cannot be indexed
		return "jsonb"
	}
	return cmp.Or(t.SQL, declarations[t.Kind], "jsonb")
}

// homes are the types, besides text and JSON, that store a value of a kind exactly or refuse it.
var homes = map[rows.Kind][]string{
	rows.Bool:           {"bool"},
	rows.Int32:          {"int2", "int4", "int8", "numeric", "float8"},
	rows.Int64:          {"int2", "int4", "int8", "numeric", "oid"},
	rows.Float32:        {"float4", "float8", "numeric"},
	rows.Float64:        {"float8", "numeric"},
	rows.Decimal:        {"int2", "int4", "int8", "numeric"},
	rows.Bytes:          {"bytea"},
	rows.UUID:           {"uuid"},
	rows.Date:           {"date", "timestamp", "timestamptz"},
	rows.Time:           {"time"},
	rows.Timestamp:      {"timestamptz"},
	rows.LocalTimestamp: {"timestamp"},
}

// lossy are the types that read some texts by rounding them, or by dropping a part.
var lossy = []string{"float4", "float8", "name", "char", "bytea", "date", "time", "timestamp"}

func isJSON(base string) bool { return base == "json" || base == "jsonb" }

// holds reports whether a column takes a field's values without changing any in silence.
func (c column) holds(t *rows.Type) bool {
	if c.Array {
		if t.Kind != rows.Array {
			return t.Kind == rows.String && t.SQL == ""
		}
		for t.Kind == rows.Array {
			t = t.Item
		}
	}
	switch {
	case c.Base == "text" || c.Base == "varchar" || c.Base == "bpchar" || isJSON(c.Base):
		return true
	case c.Base == "numeric" && c.Modifier >= 0 && c.digits() < 0: // it rounds to tens, or more
		return false
	case t.Kind == rows.String || t.Kind == rows.Enum:
		return !slices.Contains(lossy, c.Base)
	}
	return slices.Contains(homes[t.Kind], c.Base)
}

// digits is how many a column keeps after the point before it rounds, or -1 for all.
func (c column) digits() int {
	switch c.Base {
	case "numeric":
		if c.Modifier >= 0 {
			// The scale is the low 11 bits, with a sign, of what follows a header of 4.
			return int((c.Modifier - 4) << 21 >> 21)
		}
	case "time", "timetz", "timestamp", "timestamptz":
		if c.Modifier >= 0 {
			return int(c.Modifier)
		}
		return finest
	}
	return -1
}

// exactAsKey reports whether two values of a field are one key in the column only if
// their texts are equal. That is not so for 1.0 and 1.00, or for "a" and "A" in citext.
func (c column) exactAsKey(t *rows.Type) bool {
	switch {
	case c.Array:
		return false
	case c.Base == "text" || c.Base == "varchar":
		return c.Bytewise
	}
	return slices.Contains(homes[t.Kind], c.Base) && !slices.Contains([]rows.Kind{rows.Decimal, rows.Float32, rows.Float64}, t.Kind)
}
