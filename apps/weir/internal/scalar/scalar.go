package scalar

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
)

// A Kind says how a Value's text is to be read.
type Kind uint8

// The kinds.
const (
	Null   Kind = iota // also a field that a row lacks
	Bool               // true or false
	Number             // in JSON's syntax
	String             // also a date as 2006-01-02, a time of day, an enum's symbol, and bytes in base64
	Time               // in RFC 3339
	Nested             // a record, an array or a map, which has no text
)

// A Value is one field of a row. The zero value is null.
type Value struct {
	Kind Kind
	Text string
}

// OfJSON returns a JSON value, which is Nested for an array or an object.
func OfJSON(v gjson.Result) Value {
	switch v.Type {
	case gjson.True, gjson.False:
		return Value{Bool, v.Raw}
	case gjson.Number:
		return Value{Number, v.Raw}
	case gjson.String:
		return Value{String, v.Str}
	case gjson.JSON:
		return Value{Kind: Nested}
	default:
		return Value{}
	}
}

// AppendJSON writes a value that is not Nested.
func (v Value) AppendJSON(dst []byte) []byte {
	switch v.Kind {
	case Null, Nested:
		return append(dst, "null"...)
	case Bool, Number:
		return append(dst, v.Text...)
	}
	return AppendQuoted(dst, v.Text)
}

// AppendQuoted writes a JSON string.
func AppendQuoted(dst []byte, text string) []byte {
	if !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r == '"' || r == '\\' || r == '\uFFFD' }) {
		return append(append(append(dst, '"'), text...), '"')
	}
	dst, _ = jsontext.AppendQuote(dst, text) // its error says only that it has replaced bytes that are not UTF-8
	return dst
}

// largestExponent keeps a short literal such as 1e999999999 from taking gigabytes.
const largestExponent = 1000

// longestNumber keeps one from taking minutes, since reading its digits takes quadratic time.
const longestNumber = 10_000

// Rat returns a number's exact value. It also reads a string that spells one.
func (v Value) Rat() (*big.Rat, error) {
	if v.Text == "" || !strings.ContainsRune("-0123456789", rune(v.Text[0])) || !json.Valid([]byte(v.Text)) {
		return nil, fmt.Errorf("%.40q is not a number", v.Text)
	}
	if len(v.Text) > longestNumber {
		return nil, fmt.Errorf("%.40s… has more than %d digits", v.Text, longestNumber)
	}
	if i := strings.IndexAny(v.Text, "eE"); i >= 0 {
		if e, err := strconv.Atoi(v.Text[i+1:]); err != nil || e > largestExponent || e < -largestExponent {
			return nil, fmt.Errorf("the exponent of %.40s is beyond %d", v.Text, largestExponent)
		}
	}
	exact, ok := new(big.Rat).SetString(v.Text)
	if !ok {
		return nil, fmt.Errorf("%.40q is not a number", v.Text)
	}
	return exact, nil
}

// timeLayouts are RFC 3339 and a date, and what strftime's %z and PostgreSQL write.
var timeLayouts = []string{
	time.RFC3339, "2006-01-02T15:04:05", time.DateOnly, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07",
}

// Time reads a time or a date. Those without a zone are in UTC.
func (v Value) Time() (time.Time, error) {
	text := strings.Replace(v.Text, " ", "T", 1)
	for _, layout := range timeLayouts {
		if t, err := time.Parse(layout, text); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%.40q is not a time such as 2006-01-02T15:04:05Z", v.Text)
}

// Compare orders two values, and says whether they are of kinds that can be compared. A
// Time can be with a string that spells one. Those that cannot are ordered by kind.
func Compare(a, b Value) (order int, ok bool) {
	switch {
	case a.Kind == Number && b.Kind == Number:
		return compareNumbers(a, b)
	case min(a.Kind, b.Kind) >= String && max(a.Kind, b.Kind) == Time:
		x, errX := a.Time()
		y, errY := b.Time()
		if errX == nil && errY == nil {
			return x.Compare(y), true
		}
	}
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), strings.Compare(a.Text, b.Text)), a.Kind == b.Kind && a.Kind != Nested
}

func compareNumbers(a, b Value) (order int, ok bool) {
	if i, err := strconv.ParseInt(a.Text, 10, 64); err == nil {
		if j, err := strconv.ParseInt(b.Text, 10, 64); err == nil {
			return cmp.Compare(i, j), true
		}
	}
	x, errX := a.Rat()
	y, errY := b.Rat()
	if errX != nil || errY != nil {
		return strings.Compare(a.Text, b.Text), false
	}
	return x.Cmp(y), true
}
