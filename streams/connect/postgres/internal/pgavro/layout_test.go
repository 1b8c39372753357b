package pgavro

import (
	"bytes"
	"strings"
	"testing"
)

func layoutFor(t *testing.T, columns ...Column) (*Codec, *Layout) {
	t.Helper()
	codec, err := Value("t", 0, columns)
	if err != nil {
		t.Fatal(err)
	}
	layout, err := ParseLayout(codec.Schema)
	if err != nil {
		t.Fatal(err)
	}
	return codec, layout
}

func arrayOf(name string) Type { return Type{Name: "_" + name, Class: 'b', Element: new(base(name))} }

func TestEachFieldOfARecordCanBeKeptForAnother(t *testing.T) {
	columns, row := []Column{{Name: "id", Type: base("int8"), Key: true}}, [][]byte{[]byte("-300")}
	for _, c := range []struct {
		kind Type
		text string
	}{
		{base("bool"), "t"},
		{base("int4"), "70000"},
		{base("float4"), "1.5"},
		{base("float8"), "2.5"},
		{base("bytea"), `\x0002`},
		{base("text"), strings.Repeat("x", 200)},
		{base("jsonb"), "{}"},
		{base("date"), "2020-01-02"},
		{Type{Name: "numeric", Class: 'b', Modifier: 10<<16 + 2 + 4}, "1.25"},
		{arrayOf("float8"), "{1,NULL,2}"},
		{arrayOf("text"), "{}"},
	} {
		name := strings.Repeat("c", len(columns))
		columns = append(columns, Column{Name: name, Type: c.kind}, Column{Name: name + "_null", Type: c.kind})
		row = append(row, []byte(c.text), nil)
	}
	codec, layout := layoutFor(t, columns...)
	whole, err := codec.Append(nil, row)
	if err != nil {
		t.Fatal(err)
	}
	fields, err := layout.Split(whole)
	if err != nil {
		t.Fatal(err)
	}
	for i := range row {
		gapped, kept := append([][]byte{}, row...), make([][]byte, len(row))
		gapped[i], kept[i] = nil, fields[i]
		if got, err := codec.AppendKept(nil, gapped, kept); err != nil || !bytes.Equal(got, whole) {
			t.Errorf("with field %d kept, the record is %x, want %x: %v", i, got, whole, err)
		}
	}
	for size := range whole {
		if _, err := layout.Split(whole[:size]); err == nil {
			t.Errorf("the first %d bytes pass for a record", size)
		}
	}
}

func TestAFieldIsFoundOnlyUnderItsNameAndType(t *testing.T) {
	_, earlier := layoutFor(t, Column{Name: "a", Type: base("text")}, Column{Name: "b", Type: arrayOf("int4")}, Column{Name: "c", Type: base("json")}, Column{Name: "d", Type: arrayOf("text")})
	_, later := layoutFor(t, Column{Name: "d", Type: arrayOf("text")}, Column{Name: "b", Type: arrayOf("date")}, Column{Name: "c", Type: base("jsonb")}, Column{Name: "e", Type: base("text")})
	for i, want := range []int{3, -1, -1, -1} {
		if got := earlier.Find(later, i); got != want {
			t.Errorf("field %s is at %d, want %d", later.Fields[i].Name, got, want)
		}
	}
}
