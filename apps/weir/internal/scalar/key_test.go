package scalar

import (
	"cmp"
	"slices"
	"strconv"
	"testing"
)

// A change here orphans the rows of every running join.
func TestKeysNeverChange(t *testing.T) {
	for want, parts := range map[Key][]Value{
		"\x01":                                 {{}},
		"\x0f\xff":                             {number("-1")},
		"\x0e\xfe\xff":                         {number("-257")},
		"\x08\x80\x00\x00\x00\x00\x00\x00\x00": {number("-9223372036854775808")},
		"\x12\x01\x00":                         {number("256")},
		"\x18\x7f\xff\xff\xff\xff\xff\xff\xff": {number("9223372036854775807")},
		" 9223372036854775808\x00":             {number("9223372036854775808")},
		" true\x00":                            {{Bool, "true"}},
		" 2024-01-01T00:00:00Z\x00":            {{Time, "2024-01-01T00:00:00Z"}},
		" a\x01\x01b\x01\x02\x00":              {text("a\x00b\x01")},
		" eu\x00\x11\x07\x01 \x00":             {text("eu"), number("7"), {}, text("")},
	} {
		if got := KeyOf(parts...); got != want {
			t.Errorf("%v has the key %q, want %q", parts, string(got), string(want))
		}
	}
}

func FuzzAKeyGivesItsPartsBack(f *testing.F) {
	f.Add("eu", int64(7), int64(-257))
	f.Add("\x01\x01\x00", int64(-1<<63), int64(1<<63-1))
	f.Add("-0", int64(255), int64(256))
	f.Fuzz(func(t *testing.T, s string, a, b int64) {
		whole := func(n int64) Value { return number(strconv.FormatInt(n, 10)) }
		key := KeyOf(text(s), whole(a))
		if parts := key.Parts(); len(parts) != 2 || parts[0].Text != s || parts[1] != whole(a) {
			t.Fatalf("%q and %d come back as %v", s, a, parts)
		}
		if cmp.Compare(key, KeyOf(text(s), whole(b))) != cmp.Compare(a, b) {
			t.Fatalf("%d and %d are out of order", a, b)
		}
		if parts := Key(s).Parts(); len(parts) > len(s) || !slices.Equal(KeyOf(KeyOf(parts...).Parts()...).Parts(), KeyOf(parts...).Parts()) {
			t.Fatalf("the bytes %q have the parts %v, which do not last", s, parts)
		}
	})
}
