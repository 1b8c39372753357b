package avroconv

import (
	"bytes"
	"testing"

	"github.com/linkedin/goavro/v2"
	"github.com/twmb/avro"

	"github.com/weirstreams/weir/internal/avrowire"
)

func parse(t *testing.T, text string) *avrowire.Type {
	t.Helper()
	parsed, err := avrowire.Parse(text)
	must(t, err)
	return parsed
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// encode takes Avro's own JSON, and is another library's work.
func encode(t *testing.T, schema, value string) []byte {
	t.Helper()
	codec, err := goavro.NewCodec(schema)
	must(t, err)
	native, _, err := codec.NativeFromTextual([]byte(value))
	must(t, err)
	encoded, err := codec.BinaryFromNative(nil, native)
	must(t, err)
	return encoded
}

func row(fields string) string {
	return `{"type": "record", "name": "a.Row", "fields": [` + fields + `]}`
}
func rowOf(typ string) string { return row(`{"name": "f", "type": ` + typ + `}`) }

func TestHoldHoldsEachVersionsValuesAndReadsTheEarlierMerge(t *testing.T) {
	const next = `{"name": "next", "type": ["null", "Row"]}`
	for name, c := range map[string]struct{ older, oldValue, newer, newValue, wantOld, wantNew string }{
		"int to long":     {rowOf(`"int"`), `{"f": -1}`, rowOf(`"long"`), `{"f": 9007199254740993}`, `{"f":-1}`, `{"f":9007199254740993}`},
		"long to int":     {rowOf(`"long"`), `{"f": 9007199254740993}`, rowOf(`"int"`), `{"f": 1}`, `{"f":9007199254740993}`, `{"f":1}`},
		"float to double": {rowOf(`"float"`), `{"f": 0.5}`, rowOf(`"double"`), `{"f": 0.1}`, `{"f":0.5}`, `{"f":0.1}`},
		"long to double":  {rowOf(`"long"`), `{"f": 9007199254740993}`, rowOf(`"double"`), `{"f": 0.1}`, `{"f":9007199254740993}`, `{"f":0.1}`},
		"made nullable":   {rowOf(`"int"`), `{"f": 1}`, rowOf(`["null", "long"]`), `{"f": null}`, `{"f":1}`, `{"f":null}`},
		"made required":   {rowOf(`["null", "string"]`), `{"f": null}`, rowOf(`"string"`), `{"f": "a"}`, `{"f":null}`, `{"f":"a"}`},
		"branches swap":   {rowOf(`["null", "int"]`), `{"f": {"int": 1}}`, rowOf(`["int", "null"]`), `{"f": null}`, `{"f":1}`, `{"f":null}`},
		"symbols change": {
			rowOf(`{"type": "enum", "name": "E", "symbols": ["A", "B"]}`), `{"f": "A"}`,
			rowOf(`{"type": "enum", "name": "E", "symbols": ["C", "B"]}`), `{"f": "C"}`, `{"f":"A"}`, `{"f":"C"}`,
		},
		"inside collections": {
			rowOf(`{"type": "map", "values": {"type": "array", "items": "int"}}`), `{"f": {"k": [1, 2]}}`,
			rowOf(`{"type": "map", "values": {"type": "array", "items": "string"}}`), `{"f": {"k": ["["]}}`, `{"f":{"k":[1,2]}}`, `{"f":{"k":["["]}}`,
		},
		"fields come and go in a recursive type": {
			row(`{"name": "gone", "type": "int", "default": 5}, ` + next), `{"gone": 1, "next": {"a.Row": {"gone": 2, "next": null}}}`,
			row(next + `, {"name": "b", "type": "bytes", "default": "\u00ff"}`), `{"next": null, "b": ""}`,
			`{"next":{"next":null,"b":"/w==","gone":2},"b":"/w==","gone":1}`, `{"next":null,"b":"","gone":null}`,
		},
		"renamed": {
			rowOf(`"int"`), `{"f": 1}`, `{"type": "record", "name": "b.New", "fields": [{"name": "g", "aliases": ["f"], "type": "int"}]}`, `{"g": 2}`, `{"g":1}`, `{"g":2}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			older, newer := parse(t, c.older), parse(t, c.newer)
			merged := Hold(newer, older)
			text, err := merged.Text()
			must(t, err)
			must(t, avro.CheckCompatibility(avro.MustParse(c.older), avro.MustParse(text)))

			for version, v := range map[*avrowire.Type][3]string{older: {c.older, c.oldValue, c.wantOld}, newer: {c.newer, c.newValue, c.wantNew}} {
				converted, rest, ok := Convert(version, merged)(nil, encode(t, v[0], v[1]))
				if !ok {
					t.Fatalf("%s does not fit %s", v[1], text)
				}
				reread := parse(t, text)
				must(t, reread.Check(converted))
				if got, _ := AppendJSON(nil, reread, converted); string(got) != v[2] || len(rest) > 0 {
					t.Errorf("%s became %s with %d bytes left, want %s", v[1], got, len(rest), v[2])
				}
			}
		})
	}
}

func TestAValueTakesANewTypeOnlyIfItStaysTheSame(t *testing.T) {
	logical := func(kind, name string) string { return `{"type": "` + kind + `", "logicalType": "` + name + `"}` }
	millis, micros, date := logical("long", "timestamp-millis"), logical("long", "timestamp-micros"), logical("int", "date")
	const cents = `{"type": "bytes", "logicalType": "decimal", "precision": 3, "scale": 2}`
	for _, c := range []struct{ older, value, newer, merged, held string }{ // merged is "" if it does not fit
		{millis, "\x02", micros, `"1970-01-01T00:00:00.001Z"`, `"1970-01-01T00:00:00.001Z"`},
		{micros, "\x02", millis, "", `"1970-01-01T00:00:00.000001Z"`},
		{date, "\x02", micros, `"1970-01-02T00:00:00Z"`, `"1970-01-02"`},
		{millis, "\x02", date, "", `"1970-01-01T00:00:00.001Z"`},
		{`"int"`, "\x02", millis, "", "1"},
		{`"int"`, "\x12", cents, "9.00", "9"},
		{`"int"`, "\x14", cents, "", "10"},
		{`"long"`, "\x82\x80\x80\x80\x80\x80\x80\x20", `"double"`, "", "9007199254740993"},
		{`"string"`, "\x027", `"int"`, "7", `"7"`},
		{`"string"`, "\x0407", `"int"`, "", `"07"`},
		{`"string"`, "\x08abcd", `"bytes"`, "", `"abcd"`},
		{`"bytes"`, "\x02a", `"string"`, "", `"YQ=="`},
		{`"int"`, "\x02", logical("string", "uuid"), "", "1"},
		{`{"type": "fixed", "name": "F", "size": 1}`, "a", `{"type": "fixed", "name": "F", "size": 2}`, "", `"YQ=="`},
		{`{"type": "array", "items": "int"}`, "\x02\x02\x00", `{"type": "array", "items": "string"}`, `["1"]`, "[1]"},
	} {
		older, newer := parse(t, rowOf(c.older)), parse(t, rowOf(c.newer))
		must(t, older.Check([]byte(c.value)))
		for to, want := range map[*avrowire.Type]string{Merge(newer, older): c.merged, Hold(newer, older): c.held} {
			var got []byte
			if body, _, ok := Convert(older, to)(nil, []byte(c.value)); ok {
				must(t, to.Check(body))
				got, _ = AppendJSON(nil, to.Fields[0].Type, body)
			}
			if string(got) != want {
				t.Errorf("%q of %s is %q as %v, want %q", c.value, c.older, got, to.Fields[0].Type, want)
			}
		}
	}
}

func TestScalarsComeBackToTheirBytes(t *testing.T) {
	const decimal = `"logicalType": "decimal", "precision": 9, "scale": 2`
	for _, c := range [][3]string{
		{`"long"`, "\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01", "-9223372036854775808"},
		{`["null", "boolean"]`, "\x02\x01", "true"},
		{`"float"`, "\xcd\xcc\xcc\x3d", "0.1"},
		{`"string"`, "\x04\"\n", `"\"\n"`},
		{`{"type": "bytes", ` + decimal + `}`, "\x04\x00\x80", "1.28"},
		{`{"type": "bytes", ` + decimal + `}`, "\x02\x80", "-1.28"},
		{`{"type": "fixed", "name": "D", "size": 4, ` + decimal + `}`, "\xff\xff\xff\x7f", "-1.29"},
		{`{"type": "int", "logicalType": "date"}`, "\x01", `"1969-12-31"`},
		{`{"type": "int", "logicalType": "time-millis"}`, "\x02", `"00:00:00.001"`},
		{`{"type": "long", "logicalType": "timestamp-micros"}`, "\x01", `"1969-12-31T23:59:59.999999Z"`},
		{`{"type": "long", "logicalType": "local-timestamp-millis"}`, "\x00", `"1970-01-01T00:00:00"`},
		{`{"type": "long", "logicalType": "timestamp-micros"}`, "\xfe\xff\xff\xff\xff\xff\xff\xff\xff\x01", "9223372036854775807"},
		{`{"type": "fixed", "name": "U", "size": 16, "logicalType": "uuid"}`, "0123456789abcdef", `"30313233-3435-3637-3839-616263646566"`},
	} {
		typ := parse(t, c[0])
		must(t, typ.Check([]byte(c[1])))
		v := Scalar(typ, []byte(c[1]))
		if back, err := AppendScalar(nil, typ, v); string(v.AppendJSON(nil)) != c[2] || string(back) != c[1] || err != nil {
			t.Errorf("%s: %x reads as %v and comes back as %x, %v; want %s", c[0], c[1], v, back, err, c[2])
		}
	}
}

func FuzzWhatPassesCheckCanBeRead(f *testing.F) {
	typ, err := avrowire.Parse(row(`{"name": "m", "type": {"type": "map", "values": ["null", "Row", "float", {"type": "array", "items": "string"},
		{"type": "bytes", "logicalType": "decimal", "precision": 4, "scale": 1}, {"type": "long", "logicalType": "timestamp-millis"}]}}`))
	if err != nil {
		f.Fatal(err)
	}
	for _, seed := range []string{"\x00", "\x02\x02k\x02\x00\x00", "\x01\x0c\x02k\x06\x02\x00\x00\x00", "\x02\x00\x08\x00\x00", "\x02\x02"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, src []byte) {
		if typ.Check(src) != nil {
			return
		}
		if shown, rest := AppendJSON(nil, typ, src); len(rest) > 0 || !bytes.HasSuffix(shown, []byte("}}")) {
			t.Errorf("%x shows as %s with %d bytes left", src, shown, len(rest))
		}
	})
}
