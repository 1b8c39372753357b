package rows

import (
	"encoding/hex"
	"encoding/json"
	"math"
)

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
