package avrowire

import (
	"encoding/binary"
	"math"
	"strings"
	"testing"
)

func parse(t *testing.T, text string, referenced ...string) *Type {
	t.Helper()
	parsed, err := Parse(text, referenced...)
	must(t, err)
	return parsed
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func rowOf(typ string) string {
	return `{"type": "record", "name": "a.Row", "fields": [{"name": "f", "type": ` + typ + `}]}`
}

func arrayOf(items string) string { return `{"type": "array", "items": ` + items + `}` }

func longs(values ...int64) (encoded string) {
	for _, v := range values {
		encoded += string(binary.AppendVarint(nil, v))
	}
	return encoded
}

func TestCheckAtTheEdgesOfTheEncoding(t *testing.T) {
	list, tree := rowOf(`["null", "Row"]`), rowOf(arrayOf(`"Row"`))
	twoNulls := `{"type": "record", "name": "N", "fields": [{"name": "a", "type": "null"}, {"name": "b", "type": "null"}, {"name": "c", "type": "int"}]}`
	for name, c := range map[string]struct{ schema, src, refusal string }{
		"true":                       {`"boolean"`, "\x01", ""},
		"a boolean of 2":             {`"boolean"`, "\x02", "neither 0 nor 1"},
		"the least int":              {`"int"`, longs(math.MinInt32), ""},
		"an int of 33 bits":          {`"int"`, longs(math.MaxInt32 + 1), "out of range"},
		"a long of 65 bits":          {`"long"`, strings.Repeat("\xff", 9) + "\x02", "malformed"},
		"a negative length":          {`"string"`, longs(-1), "malformed"},
		"a third branch of two":      {`["null", "int"]`, longs(2), "union branch 2"},
		"a branch in two bytes":      {`["null", "int"]`, "\x82\x00" + longs(7), ""},
		"a negative symbol":          {`{"type": "enum", "name": "E", "symbols": ["A"]}`, longs(-1), "enum symbol -1"},
		"a block with its size":      {arrayOf(`"int"`), longs(-2, 3, 8, 100, 1, 7, 0), ""},
		"a block of a smaller size":  {arrayOf(`"int"`), longs(-2, 2, 8, 100, 0), "wrong size"},
		"a block of a larger size":   {arrayOf(`"int"`), longs(-2, 4, 8, 100, 0), "wrong size"},
		"a block of a negative size": {arrayOf(`"null"`), longs(-2, -1, 0), "wrong size"},
		"a map's block with its key": {`{"type": "map", "values": "int"}`, longs(-1, 3, 1) + "k" + longs(7, 0), ""},
		"the least count":            {arrayOf(`"int"`), longs(math.MinInt64, 0, 0), "wrong size"},
		"as many nulls as allowed":   {arrayOf(`"null"`), longs(4096, 0), ""},
		"too many nulls":             {arrayOf(`"null"`), longs(4200, 0), "take no bytes"},
		"two nulls for each byte":    {arrayOf(twoNulls), longs(10_000) + strings.Repeat("\x00", 10_001), ""},
		"a union is no level":        {list, strings.Repeat("\x02", MaxDepth) + "\x00", ""},
		"a record too many":          {list, strings.Repeat("\x02", MaxDepth+1) + "\x00", "levels deep"},
		"an array is a level":        {tree, strings.Repeat("\x02", MaxDepth/2) + strings.Repeat("\x00", MaxDepth/2+1), "levels deep"},
	} {
		err := parse(t, c.schema).Check([]byte(c.src))
		if (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%s gives %v, want %q", name, err, c.refusal)
		}
	}
}

func TestANameMeansItsDefinition(t *testing.T) {
	record := func(name, first, second string) string {
		return `{"type": "record", "name": "` + name + `", "fields": [{"name": "a", "type": ` + first + `}, {"name": "b", "type": ` + second + `}]}`
	}
	fixed := func(name string) string { return `{"type": "fixed", "name": "` + name + `", "size": 1}` }
	for name, schema := range map[string]string{
		"used first":           record("R", `"F"`, fixed("F")),
		"in the namespace":     record("n.R", fixed("F"), `"F"`),
		"named as a kind":      record("R", fixed("union"), `"union"`),
		"with a lax name":      record("R", fixed("größe"), `"größe"`),
		"with a false default": strings.Replace(record("R", fixed("F"), `"F"`), `"name": "b"`, `"name": "b", "default": 7`, 1),
	} {
		if fields := parse(t, schema).Fields; fields[0].Type != fields[1].Type || fields[0].Type.Kind != Fixed {
			t.Errorf("%s: the fields are a %v and a %v, want one fixed", name, fields[0].Type, fields[1].Type)
		}
	}
}

func TestTextHoldsWhatASchemaRefersToAndTellsNamesakesApart(t *testing.T) {
	outer := parse(t, rowOf(`"b.Item"`), `{"type": "record", "name": "b.Item", "doc": "kept", "fields": []}`)
	outer = outer.Only(nil)
	outer.Fields = append(outer.Fields, Field{Name: "g", Type: parse(t, rowOf(`"int"`))})

	text, err := outer.Text()
	must(t, err)

	if again := parse(t, text); again.Fields[0].Type.Name != "b.Item" || again.Fields[1].Type.Name != "a.Row2" || !strings.Contains(text, "kept") {
		t.Errorf("got %s", text)
	}
}

func TestCheckRefusesWhatCouldNotBeReadInBounds(t *testing.T) {
	for schema, src := range map[string]string{
		`"int"`:                              "\x80\x80\x80\x80\x10",
		`"long"`:                             "\x00\x00",
		`"string"`:                           "\x01",
		`["null", "int"]`:                    "\x04",
		`{"type": "array", "items": "null"}`: "\xfe\xff\xff\xff\x0f\x00",
		rowOf(`["null", "Row"]`):             strings.Repeat("\x02", 2*MaxDepth) + "\x00",
	} {
		if parse(t, schema).Check([]byte(src)) == nil {
			t.Errorf("%s takes %.20x", schema, src)
		}
	}
}
