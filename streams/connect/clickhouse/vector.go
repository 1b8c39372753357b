package clickhouse

import (
	"encoding/binary"
	"fmt"
	"slices"
)

// A vector holds the values of one column in ClickHouse's Native format, where a nested
// type is its own bytes followed by those of each of its parts.
type vector struct {
	*dataType
	inner []*vector

	// data has the values of a plain type, a Nullable's flags, or where each row of an Array or a Map ends.
	data  []byte
	items uint64 // in all rows of an Array or a Map
	zero  []byte // the value of a plain type for a row that has none
}

var widths = map[string]int{
	"Bool": 1, "Int8": 1, "Int16": 2, "Int32": 4, "Int64": 8, "UInt8": 1, "UInt16": 2, "UInt32": 4, "UInt64": 8,
	"Float32": 4, "Float64": 8, "UUID": 16, "Date": 2, "Date32": 4, "DateTime": 4, "DateTime64": 8,
	"String": 1, // its length
}

func newVector(t *dataType) (*vector, error) {
	if t.family == "LowCardinality" {
		return newVector(t.parts[0].dataType)
	}
	v := &vector{dataType: t}
	switch width, plain := widths[t.family]; {
	case plain:
		v.zero = make([]byte, width)
	case t.family == "FixedString":
		v.zero = make([]byte, t.number(0))
	case t.family == "Decimal":
		v.zero = make([]byte, decimalWidth(t.number(0)))
	case t.family == "Enum8" || t.family == "Enum16":
		first, _ := cutName(t.arguments[0])
		v.zero = appendString(nil, []byte(first))
	case len(t.parts) == 0 || t.family == "Tuple" && !t.hasFields():
		return nil, mismatchError{t, nil, fmt.Errorf("the sink cannot write a %v", t)}
	}
	for _, part := range t.parts {
		inner, err := newVector(part.dataType)
		if err != nil {
			return nil, err
		}
		v.inner = append(v.inner, inner)
	}
	return v, nil
}

func decimalWidth(digits int) int {
	switch {
	case digits <= 9:
		return 4
	case digits <= 18:
		return 8
	case digits <= 38:
		return 16
	}
	return 32
}

// skip adds a row that has no value here: null if the type allows it, or else empty or zero.
func (v *vector) skip() {
	switch v.family {
	case "Array", "Map":
		v.endRow(0)
		return
	case "Nullable":
		v.data = append(v.data, 1)
	default:
		v.data = append(v.data, v.zero...)
	}
	for _, inner := range v.inner {
		inner.skip()
	}
}

func (v *vector) endRow(items int) {
	v.items += uint64(items)
	v.data = binary.LittleEndian.AppendUint64(v.data, v.items)
}

// putInt adds a number in the width of the type, which is at most 8 bytes.
func (v *vector) putInt(n int64) {
	v.data = binary.LittleEndian.AppendUint64(v.data, uint64(n))[:len(v.data)+len(v.zero)]
}

// largestGuess bounds the room that is taken on the evidence of a few rows.
const largestGuess = 4 << 20

func (v *vector) reserve(factor float64) {
	v.data = slices.Grow(v.data, int(min(float64(len(v.data))*factor*1.05, largestGuess)))
	for _, inner := range v.inner {
		inner.reserve(factor)
	}
}

func (v *vector) appendTo(pieces [][]byte) [][]byte {
	pieces = append(pieces, v.data)
	for _, inner := range v.inner {
		pieces = inner.appendTo(pieces)
	}
	return pieces
}

func appendString(dst, text []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(text))), text...)
}
