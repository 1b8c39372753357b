package rows_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/weirstreams/weir/streams/connect/internal/rows"
)

func fields(name string, list ...string) string {
	return fmt.Sprintf(`{"type":"record","name":%q,"fields":[%s]}`, name, strings.Join(list, ","))
}

func TestFieldsHaveTheirDefaultsAndAliases(t *testing.T) {
	root, err := rows.Parse(fields("Row",
		`{"name":"none","type":"int","aliases":["former","no thing"]}`,
		`{"name":"nothing","sqlName":"no thing","type":["null","int"],"default":null}`,
		`{"name":"text","type":["string","null"],"default":"é"}`,
		`{"name":"price","type":`+decimal+`,"default":"\u0004\u00d2"}`,
		`{"name":"day","type":`+logical("int", "date")+`,"default":1}`,
		`{"name":"list","type":{"type":"array","items":"long"},"default":[1,2]}`,
		`{"name":"inner","type":`+fields("Inner", `{"name":"n","type":"double","default":0.5,"aliases":["m"]}`)+`,"default":{"n":2}}`))
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, c := range slices.Concat(root.Fields, root.Fields[6].Type.Fields) {
		text := "none"
		if c.Default != nil {
			text = string(c.Type.AppendJSON(nil, c.Default))
		}
		got = append(got, fmt.Sprint(text, c.Aliases))
	}
	if want := []string{"none[former]", "null[]", `"é"[]`, "1.234[]", `"1970-01-02"[]`, "[1,2][]", `{"n":2}[]`, "0.5[m]"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAFieldWhoseAliasIsInTheKeyIsThatColumn(t *testing.T) {
	f := newFixture(t)
	key := f.frame(record("Key", "id", `"int"`), long(7))
	renamed := fields("Row", `{"name":"n","type":"int"}`, `{"name":"number","type":"int","aliases":["id"]}`)
	for _, c := range []struct {
		value []byte
		want  string
	}{
		{f.frame(renamed, long(1)+long(7)), "number int=7 | n int=1"},
		{nil, "id int=7 | "},
	} {
		row, err := f.Decode(key, c.value)
		if err != nil || describe(row) != c.want {
			t.Errorf("got %q and %v, want %q", describe(row), err, c.want)
		}
	}
	if _, err := f.Decode(key, f.frame(renamed, long(1)+long(8))); err == nil || !strings.Contains(err.Error(), "disagree") {
		t.Errorf("a value with another key gives %v", err)
	}
}
