package rows_test

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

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

func idOf(framed []byte) uint32 { return binary.BigEndian.Uint32(framed[1:]) }

func TestOldRecordsAreReadAsTheReadersSchema(t *testing.T) {
	f := newFixture(t)
	lines := func(list ...string) string {
		return `{"name":"lines","type":["null",{"type":"array","items":` + fields("Line", append(list, `{"name":"next","type":["null","Line"]}`)...) + `}]}`
	}
	key := f.frame(record("Key", "id", `"int"`), long(7))
	old := f.frame(fields("Row", `{"name":"a","type":"int"}`, `{"name":"dropped","type":"int"}`, lines(`{"name":"n","type":"int"}`)),
		long(1)+long(2)+long(1)+long(1)+long(3)+long(1)+long(4)+long(0)+long(0))
	reader := f.frame(fields("Row", `{"name":"number","type":"int","aliases":["id"],"default":0}`, `{"name":"b","type":"long","aliases":["a"]}`,
		`{"name":"c","type":"string","default":"x"}`, `{"name":"d","type":["null","int"],"default":null}`,
		lines(`{"name":"m","type":"int","aliases":["n"]}`, `{"name":"unit","type":"string","default":"kg"}`)), "")
	if err := f.ReadAs(idOf(reader)); err != nil {
		t.Fatal(err)
	}
	for value, want := range map[*[]byte]string{
		&old:        `number int=7 | b int=1, dropped int=2, lines array of record=[{"m":3,"next":{"m":4,"next":null,"unit":"kg"},"unit":"kg"}], c string="x"`,
		new([]byte): "number int=7 | ",
	} {
		row, err := f.Decode(key, *value)
		if err != nil || describe(row) != want {
			t.Errorf("got %s and %v,\nwant %s", describe(row), err, want)
		}
	}
}

func TestTheSubjectOrdersSchemasUnlessTheyRenameEachOthersFields(t *testing.T) {
	f := newFixture(t)
	texts := []string{record("Row", "a", `"int"`), fields("Row", `{"name":"b","type":"int","aliases":["a"]}`), fields("Row", `{"name":"a","type":"int","aliases":["b"]}`)}
	f.frame(texts[1], "") // so it has the lowest id
	var ids []uint32
	for _, text := range texts {
		id, _, err := f.registry.RegisterSchema("t-value", sr.Schema{Schema: text})
		if err != nil {
			t.Fatal(err)
		}
		ids = append(ids, uint32(id))
	}
	for _, c := range []struct {
		reader, writer int
		latest, want   bool
	}{{0, 1, false, true}, {1, 0, true, false}, {2, 1, true, true}, {1, 2, false, false}} {
		if err := f.ReadAs(ids[c.reader]); err != nil {
			t.Fatal(err)
		}
		if got, err := f.Supersedes(ids[c.writer], c.latest); got != c.want || err != nil {
			t.Errorf("%+v gives %v and %v", c, got, err)
		}
	}
}
