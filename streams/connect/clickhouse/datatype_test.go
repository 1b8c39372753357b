package clickhouse

import "testing"

func FuzzAFieldsNameDoesNotChangeItsTuplesShape(f *testing.F) {
	for _, name := range []string{"id", "a b", "`),(\\", "\n\x00'", "Array"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		if name == "" {
			t.Skip("a field has a name")
		}
		const inner = "Map(String, Enum8('a,\\')' = 1))"
		got := parseType("Array(Tuple(" + quote(name) + " " + inner + ", last Decimal(9, 2)))").parts[0].parts
		if len(got) != 2 || got[0].name != name || got[0].String() != inner || got[1].name != "last" || got[1].number(1) != 2 {
			t.Fatalf("the fields are %q", got)
		}
	})
}

func FuzzAnyTypeGivesAVectorOrAnError(f *testing.F) {
	for _, text := range []string{"LowCardinality(Nullable(FixedString(2)))", "Tuple(a Enum8('x' = 1), `b c` Array(Decimal(9, 2)))", "Map(String, DateTime64(3, 'UTC'))", "Variant(String)", "LowCardinality", "Enum8", "FixedString(-1)"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		parsed := parseType(text)
		if _, err := newVector(parsed); err != nil {
			return
		}
		if _, err := newVector(parsed.sent()); err != nil {
			t.Fatalf("%q can be written, and %v, as which it is sent, cannot: %v", text, parsed.sent(), err)
		}
	})
}
