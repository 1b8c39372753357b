package avroconv

import (
	"encoding/base64"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/avro"

	"github.com/weirstreams/weir/apps/weir/internal/scalar"
	"github.com/weirstreams/weir/internal/avrowire"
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
func Scalar(t *avrowire.Type, src []byte) scalar.Value {
	t, src = t.Branch(src)
	r := avrowire.NewReader(src)
	switch t.Kind {
	case avrowire.Null:
		return scalar.Value{}
	case avrowire.Boolean:
		return scalar.Value{Kind: scalar.Bool, Text: strconv.FormatBool(r.Bool() == 1)}
	case avrowire.Int, avrowire.Long:
		return whole(t, r.Long())
	case avrowire.Float:
		return fraction(r.Float(), 32)
	case avrowire.Double:
		return fraction(r.Double(), 64)
	case avrowire.String:
		return text(string(r.Bytes()))
	case avrowire.Enum:
		return text(t.Symbols[r.Long()])
	case avrowire.Bytes:
		return fromBytes(t, r.Bytes())
	case avrowire.Fixed:
		return fromBytes(t, r.Fixed(t.Size))
	default:
		return scalar.Value{Kind: scalar.Nested}
	}
}

func text(s string) scalar.Value   { return scalar.Value{Kind: scalar.String, Text: s} }
func number(s string) scalar.Value { return scalar.Value{Kind: scalar.Number, Text: s} }

func whole(t *avrowire.Type, n int64) scalar.Value {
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

func fromBytes(t *avrowire.Type, content []byte) scalar.Value {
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
// alone, and scalars as [Scalar] gives them.
func AppendJSON(dst []byte, t *avrowire.Type, src []byte) (out, rest []byte) {
	t, src = t.Branch(src)
	switch t.Kind {
	case avrowire.Record:
		dst = append(dst, '{')
		for i := range t.Fields {
			dst, src = AppendJSON(AppendMember(dst, t.Fields[i].Name), t.Fields[i].Type, src)
		}
		return append(dst, '}'), src
	case avrowire.Map:
		dst = append(dst, '{')
		rest = t.Items(src, func(key, src []byte) []byte {
			dst, src = AppendJSON(AppendMember(dst, string(key)), t.Item, src)
			return src
		})
		return append(dst, '}'), rest
	case avrowire.Array:
		dst = append(dst, '[')
		rest = t.Items(src, func(_, src []byte) []byte {
			if dst[len(dst)-1] != '[' {
				dst = append(dst, ',')
			}
			dst, src = AppendJSON(dst, t.Item, src)
			return src
		})
		return append(dst, ']'), rest
	default:
		_, rest = t.Cut(src)
		return Scalar(t, src).AppendJSON(dst), rest
	}
}

// AppendMember starts the next member of the JSON object that dst ends in.
func AppendMember(dst []byte, name string) []byte {
	if dst[len(dst)-1] != '{' {
		dst = append(dst, ',')
	}
	return append(scalar.AppendQuoted(dst, name), ':')
}
