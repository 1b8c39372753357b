package avrobin

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/avro"

	"github.com/weirstreams/weir/apps/weir/internal/scalar"
)

// The layouts in which logical types are shown.
const (
	localTime = "2006-01-02T15:04:05.999999999"
	timeOfDay = "15:04:05.999999"

	secondsPerDay = 24 * 60 * 60
)

// ticks says how many of a logical type's units make a second.
var ticks = map[string]int64{
	"time-millis": 1e3, "timestamp-millis": 1e3, "local-timestamp-millis": 1e3,
	"time-micros": 1e6, "timestamp-micros": 1e6, "local-timestamp-micros": 1e6,
	"timestamp-nanos": 1e9, "local-timestamp-nanos": 1e9,
}

// Scalar returns the value that src starts with. Decimals are numbers, times are in RFC
// 3339, and other bytes are in base64. A time that RFC 3339 cannot write stays a number.
func (t *Type) Scalar(src []byte) scalar.Value {
	t, src = t.Branch(src)
	switch t.Kind {
	case Null:
		return scalar.Value{}
	case Boolean:
		return scalar.Value{Kind: scalar.Bool, Text: strconv.FormatBool(src[0] == 1)}
	case Int, Long:
		n, _ := long(src)
		return t.whole(n)
	case Float:
		return fraction(float64(math.Float32frombits(binary.LittleEndian.Uint32(src))), 32)
	case Double:
		return fraction(math.Float64frombits(binary.LittleEndian.Uint64(src)), 64)
	case String:
		content, _ := sized(src)
		return text(string(content))
	case Enum:
		i, _ := long(src)
		return text(t.Symbols[i])
	case Bytes:
		content, _ := sized(src)
		return t.binary(content)
	case Fixed:
		return t.binary(src[:t.Size])
	default:
		return scalar.Value{Kind: scalar.Nested}
	}
}

func text(s string) scalar.Value   { return scalar.Value{Kind: scalar.String, Text: s} }
func number(s string) scalar.Value { return scalar.Value{Kind: scalar.Number, Text: s} }

func (t *Type) whole(n int64) scalar.Value {
	perSecond := ticks[t.Logical]
	var at time.Time
	switch {
	case t.Logical == "date":
		at = time.Unix(n*secondsPerDay, 0).UTC()
	case perSecond > 0:
		at = time.Unix(n/perSecond, n%perSecond*(1e9/perSecond)).UTC()
	default:
		return number(strconv.FormatInt(n, 10))
	}
	switch ofDay := strings.HasPrefix(t.Logical, "time-"); {
	case at.Year() < 0 || at.Year() > 9999 || ofDay && (n < 0 || at.Unix() >= secondsPerDay):
		return number(strconv.FormatInt(n, 10))
	case ofDay:
		return text(at.Format(timeOfDay))
	case t.Logical == "date":
		return text(at.Format(time.DateOnly))
	case strings.HasPrefix(t.Logical, "local-"):
		return scalar.Value{Kind: scalar.Time, Text: at.Format(localTime)}
	}
	return scalar.Value{Kind: scalar.Time, Text: at.Format(time.RFC3339Nano)}
}

func fraction(f float64, bits int) scalar.Value {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return text(strconv.FormatFloat(f, 'g', -1, bits))
	}
	if size := math.Abs(f); size >= 1e21 || size < 1e-6 && size != 0 {
		return number(strconv.FormatFloat(f, 'e', -1, bits))
	}
	return number(strconv.FormatFloat(f, 'f', -1, bits))
}

func (t *Type) binary(content []byte) scalar.Value {
	switch t.Logical {
	case "decimal":
		return number(decimal(content, t.Scale).FloatString(t.Scale))
	case "uuid":
		return text(fmt.Sprintf("%x-%x-%x-%x-%x", content[:4], content[4:6], content[6:8], content[8:10], content[10:]))
	}
	return text(base64.StdEncoding.EncodeToString(content))
}

func decimal(content []byte, scale int) *big.Rat {
	if len(content) == 0 {
		return new(big.Rat)
	}
	return avro.RatFromBytes(content, scale)
}

// AppendJSON writes the value that src starts with as plain JSON: a union as its value
// alone, and scalars as [Type.Scalar] gives them.
func (t *Type) AppendJSON(dst, src []byte) (out, rest []byte) {
	t, src = t.Branch(src)
	switch t.Kind {
	case Record:
		dst = append(dst, '{')
		for i := range t.Fields {
			dst, src = t.Fields[i].Type.AppendJSON(AppendMember(dst, t.Fields[i].Name), src)
		}
		return append(dst, '}'), src
	case Map:
		dst = append(dst, '{')
		rest = eachItem(src, func(src []byte) []byte {
			key, src := sized(src)
			dst, src = t.Item.AppendJSON(AppendMember(dst, string(key)), src)
			return src
		})
		return append(dst, '}'), rest
	case Array:
		dst = append(dst, '[')
		rest = eachItem(src, func(src []byte) []byte {
			if dst[len(dst)-1] != '[' {
				dst = append(dst, ',')
			}
			dst, src = t.Item.AppendJSON(dst, src)
			return src
		})
		return append(dst, ']'), rest
	default:
		_, rest = t.Cut(src)
		return t.Scalar(src).AppendJSON(dst), rest
	}
}

// AppendMember starts the next member of the JSON object that dst ends in.
func AppendMember(dst []byte, name string) []byte {
	if dst[len(dst)-1] != '{' {
		dst = append(dst, ',')
	}
	return append(scalar.AppendQuoted(dst, name), ':')
}

func eachItem(src []byte, take func(src []byte) (rest []byte)) (rest []byte) {
	for {
		var count int64
		count, src = block(src)
		if count == 0 {
			return src
		}
		for range count {
			src = take(src)
		}
	}
}
