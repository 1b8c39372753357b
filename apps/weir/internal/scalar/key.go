package scalar

import (
	"encoding/binary"
	"math/bits"
	"strconv"
	"strings"
)

// A Key is a list of values in a form that ignores their types: 7, "7", 7.0 and {"id": 7}
// are one key. Keys sort as strings in the order of their parts: nulls, then whole numbers
// by value, then all else bytewise. The bytes are stored, so they must never change.
type Key string

// A part is a tag and then: nothing; the bytes that a whole number needs, whose count is
// in the tag; or a text, ended by a zero, in which the bytes 0 and 1 are escaped.
const (
	tagNull = 0x01
	tagZero = 0x10 // and 8 on either side, for negative and positive numbers
	tagText = 0x20
)

var (
	escape   = strings.NewReplacer("\x00", "\x01\x01", "\x01", "\x01\x02")
	unescape = strings.NewReplacer("\x01\x01", "\x00", "\x01\x02", "\x01")
)

// KeyOf returns the key with some parts, none of them Nested.
func KeyOf(parts ...Value) Key {
	key := make([]byte, 0, 64)
	for _, part := range parts {
		key = appendPart(key, part)
	}
	return Key(key)
}

func appendPart(dst []byte, v Value) []byte {
	if v.Kind == Null {
		return append(dst, tagNull)
	}
	text := v.Text
	if v.Kind == Number && (text == "-0" || strings.ContainsAny(text, ".eE")) {
		if exact, err := v.Rat(); err == nil {
			digits, _ := exact.FloatPrec()
			text = exact.FloatString(digits)
		}
	}
	n, whole := wholeNumber(text)
	if !whole {
		if strings.IndexByte(text, 0) >= 0 || strings.IndexByte(text, 1) >= 0 {
			text = escape.Replace(text)
		}
		return append(append(append(dst, tagText), text...), 0)
	}
	size := (bits.Len64(uint64(n)) + 7) / 8
	tag := tagZero + size
	if n < 0 {
		size = max(1, (bits.Len64(uint64(^n))+7)/8)
		tag = tagZero - size
	}
	var all [8]byte
	binary.BigEndian.PutUint64(all[:], uint64(n))
	return append(append(dst, byte(tag)), all[8-size:]...)
}

// wholeNumber takes only the one way to write each, so "007" stays a text.
func wholeNumber(text string) (int64, bool) {
	digits := strings.TrimPrefix(text, "-")
	if digits == "" || len(digits) > 19 || digits[0] == '0' && text != "0" ||
		strings.ContainsFunc(digits, func(r rune) bool { return r < '0' || r > '9' }) {
		return 0, false
	}
	n, err := strconv.ParseInt(text, 10, 64)
	return n, err == nil
}

// Parts returns a key's values, each Null, a whole Number or a String.
func (k Key) Parts() (parts []Value) {
	for rest := string(k); rest != ""; {
		tag := int(rest[0])
		rest = rest[1:]
		switch tag {
		case tagNull:
			parts = append(parts, Value{})
		case tagText:
			var text string
			text, rest, _ = strings.Cut(rest, "\x00")
			if strings.IndexByte(text, 1) >= 0 {
				text = unescape.Replace(text)
			}
			parts = append(parts, Value{String, text})
		default:
			n, size := int64(0), tag-tagZero
			if size < 0 {
				n, size = -1, -size
			}
			size = min(size, len(rest))
			for i := range size {
				n = n<<8 | int64(rest[i])
			}
			parts, rest = append(parts, Value{Number, strconv.FormatInt(n, 10)}), rest[size:]
		}
	}
	return parts
}

// String is for people: 7, "a", or ("eu", 7).
func (k Key) String() string {
	var texts []string
	for _, part := range k.Parts() {
		texts = append(texts, string(part.AppendJSON(nil)))
	}
	if len(texts) == 1 {
		return texts[0]
	}
	return "(" + strings.Join(texts, ", ") + ")"
}
