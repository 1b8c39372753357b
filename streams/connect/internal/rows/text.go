package rows

import (
	"encoding/hex"
	"encoding/json"
	"math"
	"math/big"
	"strconv"
	"time"
)

// AppendText appends a value that is not null as text which loses nothing, and which
// PostgreSQL reads: times in ISO 8601, bytes as \x and hex, and a nested value as JSON.
func (t *Type) AppendText(dst []byte, v *Value) []byte {
	switch t.Kind {
	case Bool:
		return strconv.AppendBool(dst, v.Int != 0)
	case Int32, Int64:
		return strconv.AppendInt(dst, v.Int, 10)
	case Float32:
		return appendFloat(dst, v.Float, 32)
	case Float64:
		return appendFloat(dst, v.Float, 64)
	case Bytes:
		return hex.AppendEncode(append(dst, `\x`...), v.Bytes)
	case Decimal:
		return appendDecimal(dst, v.Bytes, t.Scale)
	case UUID:
		for _, part := range [...][2]int{{0, 4}, {4, 6}, {6, 8}, {8, 10}} {
			dst = append(hex.AppendEncode(dst, v.Bytes[part[0]:part[1]]), '-')
		}
		return hex.AppendEncode(dst, v.Bytes[10:])
	case Time:
		return appendClock(dst, v.Int/t.ticks(), v.Int%t.ticks()*(1e9/t.ticks()))
	case Date, Timestamp, LocalTimestamp:
		return t.appendMoment(dst, v)
	case Array, Map, Record:
		return t.AppendJSON(dst, v)
	default:
		return append(dst, v.Bytes...)
	}
}

// Infinity is 1 or -1 for a date or a timestamp that is the largest or smallest of its
// encoding, which stand for "infinity" and "-infinity". For any other value it is 0.
func (t *Type) Infinity(v *Value) int {
	var largest int64
	switch t.Kind {
	case Date:
		largest = math.MaxInt32
	case Timestamp, LocalTimestamp:
		largest = math.MaxInt64
	default:
		return 0
	}
	switch v.Int {
	case largest:
		return 1
	case -largest - 1:
		return -1
	}
	return 0
}

// ticks is how many make a second.
func (t *Type) ticks() int64 { return [...]int64{1, 1e3, 1e6, 1e9}[t.Scale/3] }

func (t *Type) appendMoment(dst []byte, v *Value) []byte {
	switch t.Infinity(v) {
	case 1:
		return append(dst, "infinity"...)
	case -1:
		return append(dst, "-infinity"...)
	}
	seconds, nanos := v.Int/t.ticks(), v.Int%t.ticks()*(1e9/t.ticks())
	if t.Kind == Date {
		seconds *= 86400
	}
	moment := time.Unix(seconds, nanos).UTC()
	year, month, day := moment.Date()
	era := ""
	if year <= 0 {
		year, era = 1-year, " BC"
	}
	dst = append(appendPadded(dst, int64(year), 4), '-')
	dst = append(appendPadded(dst, int64(month), 2), '-')
	dst = appendPadded(dst, int64(day), 2)
	if t.Kind != Date {
		hour, minute, second := moment.Clock()
		dst = appendClock(append(dst, 'T'), int64(hour*3600+minute*60+second), int64(moment.Nanosecond()))
	}
	if t.Kind == Timestamp {
		dst = append(dst, "+00:00"...)
	}
	return append(dst, era...)
}

func appendClock(dst []byte, seconds, nanos int64) []byte {
	dst = append(appendPadded(dst, seconds/3600, 2), ':')
	dst = append(appendPadded(dst, seconds/60%60, 2), ':')
	dst = appendPadded(dst, seconds%60, 2)
	if nanos == 0 {
		return dst
	}
	digits := 9
	for ; nanos%10 == 0; nanos /= 10 {
		digits--
	}
	return appendPadded(append(dst, '.'), nanos, digits)
}

func appendPadded(dst []byte, n int64, digits int) []byte {
	for limit := int64(10); digits > 1; digits, limit = digits-1, limit*10 {
		if n < limit {
			dst = append(dst, '0')
		}
	}
	return strconv.AppendInt(dst, n, 10)
}

func appendFloat(dst []byte, f float64, bits int) []byte {
	switch size := math.Abs(f); {
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case size != 0 && (size < 1e-6 || size >= 1e21):
		return strconv.AppendFloat(dst, f, 'e', -1, bits)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, bits)
}

func appendDecimal(dst, unscaled []byte, scale int) []byte {
	var room [40]byte
	var digits []byte
	if len(unscaled) <= 8 {
		n := int64(int8(unscaled[0]))
		for _, b := range unscaled[1:] {
			n = n<<8 | int64(b)
		}
		digits = strconv.AppendInt(room[:0], n, 10)
	} else {
		n := new(big.Int).SetBytes(unscaled)
		if unscaled[0] >= 0x80 {
			n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(unscaled))))
		}
		digits = n.Append(room[:0], 10)
	}
	if digits[0] == '-' {
		dst, digits = append(dst, '-'), digits[1:]
	}
	whole := max(len(digits)-scale, 0)
	dst = append(dst, digits[:whole]...)
	if whole == 0 {
		dst = append(dst, '0')
	}
	if scale > 0 {
		dst = append(dst, '.')
	}
	for range scale - len(digits) {
		dst = append(dst, '0')
	}
	return append(dst, digits[whole:]...)
}

// AppendJSON appends any value as JSON, in the form that PostgreSQL's to_jsonb gives it.
// Numbers have all their digits, and a union has no wrapper. What JSON has no type for,
// such as a time or NaN, is a string with the text of [Type.AppendText].
func (t *Type) AppendJSON(dst []byte, v *Value) []byte {
	if v.Null {
		return append(dst, "null"...)
	}
	switch t.Kind {
	case Bool, Int32, Int64, Decimal, JSON:
		return t.AppendText(dst, v)
	case Float32, Float64:
		if !math.IsNaN(v.Float) && !math.IsInf(v.Float, 0) {
			return t.AppendText(dst, v)
		}
	case String, Enum:
		if t.SQL == "numeric" && isNumber(v.Bytes) {
			return append(dst, v.Bytes...)
		}
		return appendQuoted(dst, v.Bytes)
	case Bytes:
		return append(hex.AppendEncode(append(dst, `"\\x`...), v.Bytes), '"')
	case Array:
		dst = append(dst, '[')
		for i := range v.Items {
			dst = t.Item.AppendJSON(appendComma(dst, i), &v.Items[i])
		}
		return append(dst, ']')
	case Map:
		dst = append(dst, '{')
		for i := 0; i < len(v.Items); i += 2 {
			dst = append(appendQuoted(appendComma(dst, i), v.Items[i].Bytes), ':')
			dst = t.Item.AppendJSON(dst, &v.Items[i+1])
		}
		return append(dst, '}')
	case Record:
		dst = append(dst, '{')
		for i := range v.Items {
			dst = t.Fields[i].Type.AppendJSON(append(appendComma(dst, i), t.labels[i]...), &v.Items[i])
		}
		return append(dst, '}')
	default:
	}
	return append(t.AppendText(append(dst, '"'), v), '"')
}

func isNumber(text []byte) bool {
	return len(text) > 0 && (text[0] == '-' || '0' <= text[0] && text[0] <= '9') && json.Valid(text)
}

func appendComma(dst []byte, place int) []byte {
	if place == 0 {
		return dst
	}
	return append(dst, ',')
}

func appendQuoted(dst, text []byte) []byte {
	dst = append(dst, '"')
	plain := 0
	for i, b := range text {
		if b >= ' ' && b != '"' && b != '\\' {
			continue
		}
		dst, plain = append(dst, text[plain:i]...), i+1
		if b < ' ' {
			dst = hex.AppendEncode(append(dst, `\u00`...), text[i:i+1])
		} else {
			dst = append(dst, '\\', b)
		}
	}
	return append(append(dst, text[plain:]...), '"')
}
