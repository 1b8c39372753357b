package target

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/weirstreams/weir/streams/connect/internal/rows"
)

// A binding leads from a field to a column. Values travel as text, which the server can
// read into any type that a user's table may have.
type binding struct {
	column
	field  int // its place in the layout
	from   *rows.Type
	digits int
}

// appendValue appends the text of a value. Only one that is in an array may be null.
func (b *binding) appendValue(dst []byte, t *rows.Type, v *rows.Value, inArray bool) (_ []byte, err error) {
	start := len(dst)
	switch {
	case v.Null:
		return append(dst, "NULL"...), nil
	case b.Array && t.Kind == rows.Array:
		dst = append(dst, '{')
		for i := 0; i < len(v.Items) && err == nil; i++ {
			if i > 0 {
				dst = append(dst, b.delimiter())
			}
			dst, err = b.appendValue(dst, t.Item, &v.Items[i], true)
		}
		return append(dst, '}'), err
	case isJSON(b.Base) && (t.Kind != rows.String || t.SQL != ""): // a plain string is taken to hold JSON
		dst = t.AppendJSON(dst, v)
	default:
		dst = t.AppendText(dst, v)
	}
	if b.digits >= 0 && hasMoreDigits(dst[start:], b.digits) {
		return dst, b.wouldRound()
	}
	// The server refuses a text that is too long, unless the excess is spaces. The modifier counts a header of 4.
	if text := dst[start:]; b.Modifier >= 0 && bytes.HasSuffix(text, []byte(" ")) && b.Base == "varchar" && utf8.RuneCount(text) > int(b.Modifier-4) {
		return dst, fmt.Errorf("column %s is %s, which would cut the value short; widen the column", quote(b.Name), b.Declared)
	}
	if inArray {
		dst = quoteElement(dst, start)
	}
	return dst, nil
}

func (b *binding) wouldRound() error {
	return fmt.Errorf("column %s is %s, which would round the value; give it a type with more digits, or text", quote(b.Name), b.Declared)
}

func (b *binding) delimiter() byte {
	if b.Base == "box" {
		return ';'
	}
	return ','
}

// hasMoreDigits reports whether a number or a time needs more than some digits after its point.
func hasMoreDigits(text []byte, digits int) bool {
	if bytes.Contains(text, []byte("e-")) || bytes.Contains(text, []byte("E-")) {
		return true
	}
	_, fraction, _ := bytes.Cut(text, []byte("."))
	for i, b := range fraction {
		if b < '0' || b > '9' {
			break
		}
		if i >= digits && b != '0' {
			return true
		}
	}
	return false
}

// quoteElement makes an element of an array's text of what dst has from start on.
func quoteElement(dst []byte, start int) []byte {
	text := bytes.Clone(dst[start:])
	dst = append(dst[:start], '"')
	for _, b := range text {
		if b == '"' || b == '\\' {
			dst = append(dst, '\\')
		}
		dst = append(dst, b)
	}
	return append(dst, '"')
}

// arrayHeader begins a text[] in the binary format: one dimension, which may have nulls, and its length and lower bound.
func arrayHeader(length int) []byte {
	dst := make([]byte, 0, 20+16*length)
	for _, word := range [...]uint32{1, 1, pgtype.TextOID, uint32(length), 1} {
		dst = binary.BigEndian.AppendUint32(dst, word)
	}
	return dst
}

// parameter returns one column of some rows as a text[] in the binary format, which needs no escapes.
func (b *binding) parameter(of []*rows.Row) (dst []byte, err error) {
	dst = arrayHeader(len(of))
	for _, row := range of {
		dst = binary.BigEndian.AppendUint32(dst, math.MaxUint32) // a length of -1 is a null
		if v, start := &row.Values[b.field], len(dst); !v.Null {
			if dst, err = b.appendValue(dst, b.from, v, false); err != nil {
				return nil, err
			}
			binary.BigEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
		}
	}
	return dst, nil
}
