package clickhouse

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"slices"

	"github.com/weirstreams/weir/streams/connect/internal/rows"
)

// bounds are the least and the greatest value of a type.
type bounds struct{ least, most int64 }

func (b bounds) hold(n int64) bool { return b.least <= n && n <= b.most }

var (
	integerBounds = map[string]bounds{
		"Bool": {0, 1},
		"Int8": {math.MinInt8, math.MaxInt8}, "Int16": {math.MinInt16, math.MaxInt16},
		"Int32": {math.MinInt32, math.MaxInt32}, "Int64": {math.MinInt64, math.MaxInt64},
		"UInt8": {0, math.MaxUint8}, "UInt16": {0, math.MaxUint16}, "UInt32": {0, math.MaxUint32}, "UInt64": {0, math.MaxInt64},
	}
	dayBounds = map[string]bounds{"Date": {0, math.MaxUint16}, "Date32": {-25567, 120529}} // the second is 1900 to 2299

	narrowSeconds = bounds{-2208988800, 10413791999}   // 1900 to 2299
	wideSeconds   = bounds{-62135596800, 253402300799} // 1 to 9999
)

// scalar returns nil if the vector holds no value of the type. Its put takes no nulls.
func (c converter) scalar(v *vector, from *rows.Type) put {
	var fits func(*rows.Value) bool
	integer, text := from.Kind == rows.Int32 || from.Kind == rows.Int64, from.Kind == rows.String || from.Kind == rows.Enum
	switch family := v.family; {
	case family == "String":
		return putText(v, from)
	case integerBounds[family] != bounds{} && (integer || from.Kind == rows.Bool):
		fits = putWithin(v, integerBounds[family])
	case dayBounds[family] != bounds{} && from.Kind == rows.Date:
		fits = putWithin(v, dayBounds[family])
	case (family == "Float32" || family == "Float64") && (from.Kind == rows.Float32 || from.Kind == rows.Float64):
		fits = putFloat(v)
	case family == "Float64" && integer: // Avro promotes it, rounding and all
		fits = func(x *rows.Value) bool {
			v.putInt(int64(math.Float64bits(float64(x.Int))))
			return true
		}
	case family == "DateTime64" && from.Kind == rows.Date:
		moment := c.putMoment(v, &rows.Type{Kind: rows.Timestamp, Scale: 3})
		fits = func(x *rows.Value) bool { return moment(&rows.Value{Int: x.Int * 86400e3}) }
	case (family == "DateTime" || family == "DateTime64") && (from.Kind == rows.Timestamp || from.Kind == rows.LocalTimestamp):
		fits = c.putMoment(v, from)
	case family == "Decimal" && (integer || from.Kind == rows.Decimal || from.SQL == "numeric"):
		fits = putDecimal(v, from)
	case family == "UUID" && from.Kind == rows.UUID:
		fits = func(x *rows.Value) bool { // as two little-endian halves
			v.data = binary.LittleEndian.AppendUint64(v.data, binary.BigEndian.Uint64(x.Bytes))
			v.data = binary.LittleEndian.AppendUint64(v.data, binary.BigEndian.Uint64(x.Bytes[8:]))
			return true
		}
	case family == "FixedString" && (text || from.Kind == rows.Bytes):
		fits = func(x *rows.Value) bool {
			v.data = append(v.data, x.Bytes...)
			return len(x.Bytes) == len(v.zero)
		}
	case (family == "Enum8" || family == "Enum16") && text:
		fits = putSymbol(v)
	default:
		return nil
	}
	return func(x *rows.Value) error {
		if !fits(x) {
			return mismatchError{v.dataType, from, fmt.Errorf("a %v cannot hold %.100q", v.dataType, from.AppendText(nil, x))}
		}
		return nil
	}
}

// putText takes any type, so a String is the way out for whatever fits nothing else.
func putText(v *vector, from *rows.Type) put {
	if slices.Contains([]rows.Kind{rows.String, rows.Bytes, rows.Enum, rows.JSON}, from.Kind) {
		return func(x *rows.Value) error {
			v.data = appendString(v.data, x.Bytes)
			return nil
		}
	}
	var text []byte
	return func(x *rows.Value) error {
		text = from.AppendText(text[:0], x)
		v.data = appendString(v.data, text)
		return nil
	}
}

func putWithin(v *vector, b bounds) func(*rows.Value) bool {
	return func(x *rows.Value) bool {
		v.putInt(x.Int)
		return b.hold(x.Int)
	}
}

func putFloat(v *vector) func(*rows.Value) bool {
	if v.family == "Float64" {
		return func(x *rows.Value) bool {
			v.putInt(int64(math.Float64bits(x.Float)))
			return true
		}
	}
	return func(x *rows.Value) bool {
		v.putInt(int64(math.Float32bits(float32(x.Float))))
		return float64(float32(x.Float)) == x.Float || math.IsNaN(x.Float)
	}
}

func putSymbol(v *vector) func(*rows.Value) bool {
	symbols := map[string]bool{}
	for _, argument := range v.arguments {
		symbol, _ := cutName(argument)
		symbols[symbol] = true
	}
	return func(x *rows.Value) bool {
		v.data = appendString(v.data, x.Bytes)
		return symbols[string(x.Bytes)]
	}
}

func (c converter) putMoment(v *vector, from *rows.Type) func(*rows.Value) bool {
	seconds, scale := bounds{0, math.MaxUint32}, 0
	if v.family == "DateTime64" {
		seconds, scale = narrowSeconds, v.number(0)
		if c.wideTimes {
			seconds = wideSeconds
		}
	}
	ticks := int64(math.Pow10(from.Scale))
	up, down := int64(math.Pow10(max(scale-from.Scale, 0))), int64(math.Pow10(max(from.Scale-scale, 0)))
	return func(x *rows.Value) bool {
		second := x.Int / ticks
		if x.Int%ticks < 0 {
			second--
		}
		scaled := x.Int / down * up
		v.putInt(scaled)
		return seconds.hold(second) && scaled/up*down == x.Int && from.Infinity(x) == 0
	}
}

// plainNumber leaves out exponents, with which a few bytes could stand for any number of digits.
var plainNumber = regexp.MustCompile(`^-?[0-9]{1,1000}(\.[0-9]{1,1000})?$`)

func putDecimal(v *vector, from *rows.Type) func(*rows.Value) bool {
	digits, scale := v.number(0), v.number(1)
	limit, unit := powerOfTen(digits), new(big.Rat).SetInt(powerOfTen(scale))
	smallLimit := int64(math.MaxInt64)
	if limit.IsInt64() {
		smallLimit = limit.Int64()
	}
	sameScale := from.Kind == rows.Decimal && from.Scale == scale
	return func(x *rows.Value) bool {
		if sameScale && len(x.Bytes) <= 8 {
			n := int64(int8(x.Bytes[0]))
			for _, b := range x.Bytes[1:] {
				n = n<<8 | int64(b)
			}
			if -smallLimit < n && n < smallLimit {
				for i := range v.zero {
					v.data = append(v.data, byte(n>>min(8*i, 63)))
				}
				return true
			}
		}
		text := from.AppendText(nil, x)
		if !plainNumber.Match(text) {
			return false
		}
		number, _ := new(big.Rat).SetString(string(text)) // it has just matched
		number.Mul(number, unit)
		if !number.IsInt() || number.Num().CmpAbs(limit) >= 0 {
			return false
		}
		n := number.Num()
		if n.Sign() < 0 {
			n.Add(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(v.zero))))
		}
		v.data = append(v.data, v.zero...)
		slices.Reverse(n.FillBytes(v.data[len(v.data)-len(v.zero):]))
		return true
	}
}

func powerOfTen(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }
