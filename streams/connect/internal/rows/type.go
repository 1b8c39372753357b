package rows

import (
	"fmt"
	"slices"

	"github.com/weirstreams/weir/internal/avrowire"
)

// A Kind is a family of types. The comments say where a [Value] of each keeps its content.
type Kind uint8

// The kinds.
const (
	Bool           Kind = iota // Int, 0 or 1
	Int32                      // Int
	Int64                      // Int
	Float32                    // Float
	Float64                    // Float
	String                     // Bytes, in valid UTF-8
	Bytes                      // Bytes; also a fixed
	Decimal                    // Bytes, the unscaled number in big-endian two's complement, of any length above 0
	UUID                       // Bytes, 16 of them in the order of the text
	Date                       // Int, days since 1970; see [Type.Infinity]
	Time                       // Int, ticks since midnight, up to and including 24:00
	Timestamp                  // Int, ticks since 1970 in UTC; see [Type.Infinity]
	LocalTimestamp             // Int, the same on a clock with no zone
	Enum                       // Bytes, the symbol
	JSON                       // Bytes, valid JSON; also a union of several types, and a record within itself
	Array                      // Items
	Map                        // Items, a String key and then its value, in turn
	Record                     // Items, one for each field
)

var kindNames = [...]string{
	"boolean", "int", "long", "float", "double", "string", "bytes", "decimal", "uuid", "date", "time",
	"timestamp", "local timestamp", "enum", "JSON", "array", "map", "record",
}

func (k Kind) String() string { return kindNames[k] }

// A Type is a tree of bounded size, with no cycles. It never changes.
type Type struct {
	Kind     Kind
	Nullable bool

	// Precision is a Decimal's number of digits. Scale is the number of digits after the
	// point: of a Decimal, or of the seconds that a tick stands for, where it is 3, 6 or 9.
	Precision, Scale int

	// SQL is the PostgreSQL type whose text a String or a JSON holds, or "". It comes
	// from a list in this package, so it is safe in a statement.
	SQL string

	Item   *Type    // of an Array or a Map
	Fields []Column // of a Record

	wire     *avrowire.Type // as it is written; nil for a record within itself
	symbols  [][]byte       // of an enum
	branches []*Type        // of a union, or the one record that a recursive use stands for
	labels   [][]byte       // each field's name in JSON, with its colon
	nodes    int            // how many types a walk from here meets
}

// A Column is a column of a row, or a field of a record. Its name is any text but "".
type Column struct {
	Name string
	Type *Type

	// AvroName is the field's name in its schema. Name differs from it if there is an sqlName.
	AvroName string

	// Aliases are the field's former names, less any that another field of its record has.
	Aliases []string

	// Default is what the field reads as in a record that was written without it. It is nil
	// if the schema gives none, or one that is no value of the type.
	Default *Value
}

// Renames reports whether a column is one of another schema under a new name.
func (c Column) Renames(old Column) bool {
	return c.Name != old.Name && (slices.Contains(c.Aliases, old.Name) || slices.Contains(c.Aliases, old.AvroName))
}

// Has reports whether one of some columns has a name.
func Has(columns []Column, name string) bool {
	return slices.ContainsFunc(columns, func(c Column) bool { return c.Name == name })
}

// String is for messages.
func (t *Type) String() string {
	switch {
	case t.SQL != "":
		return t.SQL
	case t.Kind == Decimal:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	case t.Kind == Array || t.Kind == Map:
		return fmt.Sprintf("%v of %v", t.Kind, t.Item)
	}
	return t.Kind.String()
}

// A Value means something only beside its [Type]. Its bytes may be part of the Kafka
// record's, and must not be changed.
type Value struct {
	Null  bool
	Int   int64
	Float float64
	Bytes []byte
	Items []Value
}
