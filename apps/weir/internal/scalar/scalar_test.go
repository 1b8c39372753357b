package scalar

import (
	"math"
	"strconv"
	"testing"
)

func number(text string) Value { return Value{Number, text} }
func text(text string) Value   { return Value{String, text} }

func TestKeysSortByTheirPartsAndGiveThemBack(t *testing.T) {
	values := []Value{{}}
	for _, n := range []int64{math.MinInt64, -65537, -65536, -257, -256, -255, -1, 0, 1, 9, 10, 255, 256, 1<<53 + 1, math.MaxInt64} {
		values = append(values, number(strconv.FormatInt(n, 10)))
	}
	for _, s := range []string{"", "\x00", "\x00a", "\x01", "\x01\x02", "-0", "007", "9223372036854775808", "a", "a\x00", "ab", "é"} {
		values = append(values, text(s))
	}
	var last Key
	for _, first := range values {
		for _, second := range values {
			key := KeyOf(first, second)
			if parts := key.Parts(); key <= last || len(parts) != 2 || parts[0] != first || parts[1] != second {
				t.Fatalf("the key of %v and %v has the parts %v, and follows %v", first, second, parts, last)
			}
			last = key
		}
	}
}

func TestKeyIgnoresTheTypeAndSpellingOfANumber(t *testing.T) {
	for want, same := range map[Key][]Value{
		"\x11\x07":  {number("7"), text("7"), number("7.00"), number("0.7e1")},
		"\x10":      {number("0"), number("-0"), number("0.0")},
		" 1.5\x00":  {number("1.50"), text("1.5"), number("15e-1")},
		" 1.50\x00": {text("1.50")},
	} {
		for _, v := range same {
			if got := KeyOf(v); got != want {
				t.Errorf("%v has the key %q, want %q", v, string(got), string(want))
			}
		}
	}
}

func TestCompareIsExact(t *testing.T) {
	for _, c := range []struct {
		a, b  Value
		order int
		ok    bool
	}{
		{number("9007199254740993"), number("9007199254740992.5"), 1, true},
		{number("1.10"), number("1.1"), 0, true},
		{number("9"), number("10"), -1, true},
		{text("9"), text("10"), 1, true},
		{Value{Time, "2024-01-01T00:00:00Z"}, Value{Time, "2024-01-01T00:00:00.5Z"}, -1, true},
		{Value{Time, "2024-01-01T00:00:00Z"}, text("2024-01-01"), 0, true},
		{Value{Time, "2024-01-01T00:00:00Z"}, text("2024-01-01T05:30:00+0530"), 0, true},
		{Value{Time, "2024-01-01T00:00:00.5Z"}, text("2024-01-01 02:00:00.5+02"), 0, true},
		{number("1"), text("1"), -1, false},
		{Value{}, number("1"), -1, false},
		{number("1e999999999"), number("2"), -1, false},
	} {
		if order, ok := Compare(c.a, c.b); order != c.order || ok != c.ok {
			t.Errorf("%v against %v is %d, %v; want %d, %v", c.a, c.b, order, ok, c.order, c.ok)
		}
	}
}
