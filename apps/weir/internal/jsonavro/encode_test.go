package jsonavro

import (
	"strings"
	"testing"

	"github.com/weirstreams/weir/apps/weir/internal/avroconv"
	"github.com/weirstreams/weir/apps/weir/internal/jsonline"
	"github.com/weirstreams/weir/internal/avrowire"
)

// back returns a line as it reads once it is Avro, or the error.
func back(t *testing.T, schema, line string) string {
	t.Helper()
	avro, err := avrowire.Parse(schema)
	if err != nil {
		t.Fatal(err)
	}
	value, err := jsonline.Parse([]byte(line))
	if err != nil {
		t.Fatal(err)
	}
	encoded, err := new(Encoder).Append(nil, avro, value)
	if err != nil {
		return "error: " + err.Error()
	}
	if err := avro.Check(encoded); err != nil {
		t.Fatal(err)
	}
	text, _ := avroconv.AppendJSON(nil, avro, encoded)
	return string(text)
}

const (
	price = `{"type":"bytes","logicalType":"decimal","precision":22,"scale":2}`
	stamp = `{"type":"long","logicalType":"timestamp-millis"}`
	date  = `{"type":"int","logicalType":"date"}`
	order = `{"type":"record","name":"Order","fields":[{"name":"id","type":"long","aliases":["no"]},
		{"name":"state","type":{"type":"enum","name":"State","symbols":["NEW","PAID"]},"default":"PAID"},
		{"name":"parts","type":{"type":"array","items":"Order"},"default":[]}]}`
)

func TestValuesComeBackAsTheyWere(t *testing.T) {
	for _, c := range [][2]string{
		{`"long"`, `-9223372036854775808`},
		{price, `-12345678901234567890.12`},
		{`{"type":"fixed","name":"F","size":8,"logicalType":"decimal","precision":9,"scale":1}`, `-0.5`},
		{stamp, `"1969-12-31T23:59:59.999Z"`},
		{date, `"2024-02-29"`},
		{`{"type":"long","logicalType":"time-micros"}`, `"23:59:59.000001"`},
		{`"bytes"`, `"AP8="`},
		{`"double"`, `"NaN"`},
		{`["string","long"]`, `7`},
		{`["long","string"]`, `"7"`},
		{`["double","long"]`, `9007199254740993`},
		{`["float","double"]`, `0.123456789012`},
		{`{"type":"map","values":["null","boolean"]}`, `{"b":true,"":null}`},
	} {
		if got := back(t, c[0], c[1]); got != c[1] {
			t.Errorf("%s as %s comes back as %s", c[1], c[0], got)
		}
	}
	if got, want := back(t, order, `{"no":1}`), `{"id":1,"state":"PAID","parts":[]}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestWhatDoesNotFitIsRefusedWithTheFix(t *testing.T) {
	for _, c := range [][3]string{
		{`"long"`, `"7"`, "is a string; give a whole number"},
		{`"string"`, `7`, "is a number; give a string"},
		{`"boolean"`, `"true"`, "give true or false"},
		{`"int"`, `2147483648`, "32 bits"},
		{`"long"`, `1.5`, "whole number"},
		{price, `1.005`, "2 after it"},
		{stamp, `"2024-01-01T00:00:00.0001Z"`, "no finer than"},
		{date, `"2024"`, "a date such as"},
		{order, `{}`, "field id: it is missing"},
		{order, `{"id":1,"no":2}`, "names of one field"},
		{order, `{"id":1,"stat":"NEW"}`, `did you mean "state"?`},
		{order, `{"id":1,"state":"PAYD"}`, `did you mean "PAID"?`},
		{order, `{"id":1,"parts":[{"id":2},{"id":null}]}`, "field parts[1].id: the schema does not allow null"},
	} {
		if got := back(t, c[0], c[1]); !strings.HasPrefix(got, "error") || !strings.Contains(got, c[2]) {
			t.Errorf("%s as %s gives %s, want an error with %q", c[1], c[0], got, c[2])
		}
	}
}

func TestNestedUnionsOfRecordsFailQuickly(t *testing.T) {
	const twins = `{"type":"record","name":"A","fields":[{"name":"n","type":["A",{"type":"record","name":"B","fields":[{"name":"n","type":["A","B"]}]}]}]}`
	if got := back(t, twins, strings.Repeat(`{"n":`, 90)+"1"+strings.Repeat("}", 90)); !strings.HasPrefix(got, "error") {
		t.Errorf("got %s", got)
	}
}

func TestInferredSchemaHoldsEveryLineExactly(t *testing.T) {
	lines := [][2]string{
		{`{"n":1,"big":18446744073709551616,"a_b":{"x":1},"aB":{"y":[]},"e":{}}`, `{"n":1.000,"big":18446744073709551616,"a_b":{"x":1},"aB":{"y":[]},"e":{},"z":null}`},
		{`{"n":1e-3,"big":null,"aB":{"y":[null,true]},"z":null}`, `{"n":0.001,"big":null,"a_b":null,"aB":{"y":[null,true]},"e":null,"z":null}`},
	}
	var n Inference
	add := func(number int, line string) error {
		value, err := jsonline.Parse([]byte(line))
		if err != nil {
			t.Fatal(err)
		}
		return n.Add(number, value)
	}
	for i, line := range lines {
		if err := add(i+1, line[0]); err != nil {
			t.Fatal(err)
		}
	}
	schema, err := n.Schema("2024.orders")
	if err != nil {
		t.Fatal(err)
	}
	for _, line := range lines {
		if got := back(t, schema, line[0]); got != line[1] {
			t.Errorf("got %s, want %s", got, line[1])
		}
	}
	for line, want := range map[string]string{`{"n":"1"}`: "field n: it is a string, and on line 1 a number", `{"a-b":1}`: "cannot name an Avro field"} {
		if err := add(3, line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", line, err, want)
		}
	}
}
