package record

import (
	"errors"
	"strings"
	"testing"
)

func nestedIn(levels int, inner string) []byte {
	return []byte(strings.Repeat(`{"a":`, levels) + inner + strings.Repeat("}", levels))
}

func TestJSONIsReadUpToItsLimitsAndNoFurther(t *testing.T) {
	s := new(Schemas)
	for _, c := range []struct {
		name string
		raw  []byte
		want error
	}{
		{"at the limit", nestedIn(999, "[]"), nil},
		{"past it", nestedIn(1000, "[]"), errTooDeep},
		{"brackets in a string", nestedIn(1, `"\"`+strings.Repeat("[", 2000)+`"`), nil},
		{"a string that ends in a backslash", []byte(`["\\",` + string(nestedIn(1000, "1")) + "]"), errTooDeep},
		{"many that are shallow", []byte("[" + strings.Repeat("{},", 2000) + "{}]"), nil},
	} {
		if _, err := s.Read(c.raw); !errors.Is(err, c.want) {
			t.Errorf("a value %s gives %v, want %v", c.name, err, c.want)
		}
	}
	parts := func(n int) []byte { return []byte("{" + strings.Repeat(`"a":1,`, n-1) + `"a":1}`) }
	for _, c := range []struct {
		raw  []byte
		want error
	}{
		{nestedIn(16, "1"), nil}, {nestedIn(17, "1"), errLargeKey}, {nestedIn(20_000, "1"), errTooDeep}, {parts(1000), nil}, {parts(1001), errLargeKey},
	} {
		if _, err := s.Key(c.raw, ""); !errors.Is(err, c.want) {
			t.Errorf("a key of %d bytes gives %v, want %v", len(c.raw), err, c.want)
		}
	}
}
