package spec

import (
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const (
	head  = "parent: p\nto: out\n"
	small = head + "children:\n  - topic: c\n    on: p_id\n    as: cs\n" // of 6 lines
)

func parse(t *testing.T, text string) *Join {
	t.Helper()
	join, err := Parse("j", []byte(text))
	if err != nil {
		t.Fatalf("%v\nin:\n%s", err, text)
	}
	return join
}

func shop(t testing.TB) string {
	t.Helper()
	content, err := os.ReadFile("testdata/shop.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func TestFileIsReadWithTheLineOfEveryName(t *testing.T) {
	got := parse(t, shop(t))
	if where := got.Parent.Where; where.Text != "active == true" || where.At != "j:5" {
		t.Errorf("the filter is %+v", where)
	}
	got.Parent.Where = nil
	path := func(at Place, names ...string) Path { return Path{Names: names, At: at} }
	product := &Nest{
		Table: Table{Topic: Name{"products", "j:15"}, Fields: []Name{{"name", "j:15"}}},
		As:    Name{"product", "j:15"}, On: []Path{path("j:15", "product_id")}, Lookup: true,
	}
	lines := &Nest{
		Table: Table{Topic: Name{"order_lines", "j:15"}, Nests: []*Nest{product}},
		As:    Name{"lines", "j:15"}, On: []Path{{InKey: true, At: "j:15"}},
	}
	orders := &Nest{
		Table: Table{Topic: Name{"orders", "j:8"}, Nests: []*Nest{lines}},
		As:    Name{"orders", "j:10"}, On: []Path{path("j:9", "customer", "id")},
		OrderBy: []Order{{path("j:11", "placed_at"), true}, {path("j:11", "id"), false}}, ID: []Path{path("j:12", "order_id")},
	}
	region := &Nest{
		Table: Table{Topic: Name{"regions", "j:6"}},
		As:    Name{"region", "j:6"}, On: []Path{path("j:6", "country"), {true, []string{"zone"}, "j:6"}}, Lookup: true,
	}
	want := &Join{
		Parent: &Table{Topic: Name{"customers", "j:1"}, Fields: []Name{{"id", "j:4"}, {"name", "j:4"}}, Nests: []*Nest{orders, region}},
		To:     Name{"customers-full", "j:2"}, AppID: "shop",
		Sources: map[string]Source{
			"customers": {}, "regions": {}, "order_lines": {}, "products": {},
			"orders": {"avro", "long", nil, new(true), "__unavailable"},
		},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\nwith %+v", got, got.Parent.Nests[0])
	}
}

func TestFilesAsPeopleSaveThemReadLikeCleanOnes(t *testing.T) {
	clean := shop(t)
	utf16 := func(order unicode.Endianness) string {
		text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, "\n", "\r\n"))
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	want := parse(t, clean)
	want.Parent.Where.Match = nil
	for name, text := range map[string]string{
		"mark": "\uFEFF" + clean, "UTF-16LE": utf16(unicode.LittleEndian), "UTF-16BE": utf16(unicode.BigEndian),
		"CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "CR": strings.ReplaceAll(clean, "\n", "\r"),
		"no last newline": strings.TrimSpace(clean), "tab on a blank line": strings.ReplaceAll(clean, "\n\n", "\n\t\n"),
		"closing dashes": clean + "\n---\n",
	} {
		got := parse(t, text)
		got.Parent.Where.Match = nil
		if !reflect.DeepEqual(got, want) {
			t.Errorf("with %s the join differs", name)
		}
	}
}

func TestNamesThatLookLikeOtherTypesStayText(t *testing.T) {
	join := parse(t, "parent: 007\nto: yes\nchildren: {topic: 1e3, on: on, as: true, fields: [2024-01-01, 'null', a\\.b]}")
	n := join.Parent.Nests[0]
	got := fmt.Sprintln(join.Parent.Topic.Text, join.To.Text, n.Topic.Text, n.On, n.As.Text, n.Fields)
	if want := "007 yes 1e3 [on] true [{2024-01-01 j:3} {null j:3} {a.b j:3}]\n"; got != want {
		t.Errorf("got %s", got)
	}
}

func TestAliasesAndMergesReadAsIfWrittenOut(t *testing.T) {
	got := parse(t, head+"fields: &f [a, b]\nlookups:\n- &l {topic: c, on: x, as: one, fields: *f}\n- {as: two, <<: *l}")
	want := parse(t, head+"fields: [a, b]\nlookups:\n- {topic: c, on: x, as: one, fields: [a, b]}\n- {topic: c, on: x, as: two, fields: [a, b]}")
	if got.Fingerprint() != want.Fingerprint() {
		t.Errorf("got %+v", got.Parent.Nests[1])
	}
}

func TestOneMistakeGetsOneLineWithItsPlaceAndFix(t *testing.T) {
	swap := func(old, with string) string { return strings.Replace(small, old, with, 1) }
	for _, c := range []struct{ text, at, want string }{
		{"# nothing\n", "1", "the file is empty"},
		{"- a", "1", "must be a mapping, not a list"},
		{head, "1", "nests nothing"},
		{swap("to: out\n", ""), "1", `lacks the key "to"`},
		{swap("    on: p_id\n", ""), "4", `a child lacks the key "on"`},
		{swap("p_id", "[]"), "5", `"on" is empty`},
		{swap("out", "null"), "2", "YAML's null"},
		{swap("topic", "topik"), "4", `did you mean "topic"?`},
		{swap("children", "childern") + "topics: {c: {format: json}}", "3", `did you mean "children"?`},
		{small + "order_by: a", "7", `under an item of "children"`},
		{small + "lookups: {topic: l, on: a, as: b, id: c}", "7", "a lookup embeds one row"},
		{small + "    as: again", "7", "repeated from line 6"},
		{swap("topic: c", "topic: c d"), "4", "not a legal topic name"},
		{swap("out", ".."), "2", "not a legal topic name"},
		{small + "app_id: a/b", "7", "not a legal app id"},
		{swap("out", "c"), "2", "also an input (j:4)"},
		{small + "lookups: {topic: l, on: a, as: cs}", "7", "already holds another nest (j:6)"},
		{swap("cs", "a.b"), "6", `such as "a_b"`},
		{small + "fields:\n- a\n- a", "9", "listed twice"},
		{small + "fields: a.b", "7", `write a\.b`},
		{small + "fields: [a, ~]", "7", "empty item"},
		{small + "fields: [[a]]", "7", "has a list"},
		{swap("p_id", "[$key.a, $key]"), "5", "$key already holds $key.a"},
		{swap("p_id", "[a, a]"), "5", "listed twice"},
		{small + "    order_by: -$key.a", "7", "reads only the value"},
		{small + "    order_by: [a, -a]", "7", "listed twice"},
		{small + "    id: $key", "7", "reads only the value"},
		{swap("cs", "[cs]"), "6", "single value, not a list"},
		{head + "children: orders", "3", `not the text "orders"`},
		{small + "---\n" + small, "7", "second document"},
		{small + "where: a = 1", "7", "use =="},
		{small + "where: !deleted", "7", "single quotes"},
		{small + "where: ! deleted", "7", "single quotes"},
		{small + "where: &w ! deleted", "7", "single quotes"},
		{small + "topics: [c]", "7", "must be a mapping"},
		{small + "topics: {cc: {format: json}}", "7", `did you mean "c"?`},
		{small + "topics: {c: {format: avor}}", "7", `did you mean "avro"?`},
		{small + "topics: {c: {key_format: uuid}}", "7", "choose from string, int, long"},
		{small + "topics: {c: {debezium: maybe}}", "7", "true or false"},
		{small + "topics: {c: {debezium: no, placeholder: x}}", "7", "debezium is false"},
		{swap("    as", "\tas"), "6", "indent with spaces"},
		{swap("  - topic", "\t- topic"), "4", "indent with spaces"},
		{small + "where: a: b", "7", "not valid YAML"},
		{small + "   id: a\nfields: b\n", "7", "check the indentation"},
		{small + "where: \"a\" == b\nfields: b\n", "7", "single quotes"},
		{swap("parent: ", "parent:\u00a0"), "1", "no-break space"},
		{small + "where: a == 'b #1'", "7", `" #" starts a comment`},
		{small + "fields: *f", "7", "mark a value above it with &f"},
		{small + "    <<: text", "7", "merges a mapping"},
		{small + "# caf\xe9", "7", "UTF-8"},
	} {
		_, err := Parse("j", []byte(c.text))
		if err == nil || !strings.HasPrefix(err.Error(), "j:"+c.at+": ") || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("want %q on line %s of:\n%s\ngot: %v", c.want, c.at, c.text, err)
		}
	}
}

func TestMistakesComeTogetherInTheFilesOrderUpToTen(t *testing.T) {
	text := "parent: a b\nto: out\nwhere: a = 1\nchildren: {topic: c, as: d}\n"
	for i := range 9 {
		text += fmt.Sprintf("extra%d: 1\n", i)
	}
	_, err := Parse("j", []byte(text))
	var places []string
	for line := range strings.Lines(fmt.Sprint(err)) {
		place, _, _ := strings.Cut(line, ": ")
		places = append(places, place)
	}
	if got := strings.Join(places, " "); got != "j:1 j:3 j:4 j:5 j:6 j:7 j:8 j:9 j:10 j:11 and 2 more" {
		t.Errorf("got:\n%v", err)
	}
}

func numbered(format string, count int) (text string) {
	items := make([]string, count)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, ", ")
}

func TestLimitsHoldExactly(t *testing.T) {
	for _, c := range []struct {
		limit int
		want  string
		text  func(n int) string
	}{
		{1 << 20, "1 MiB", func(n int) string { return small + strings.Repeat("#", n-len(small)) }},
		{8, "8 levels", func(n int) string {
			return head + strings.Repeat("children: {topic: c, on: a, as: b, ", n) + strings.Repeat("}", n)
		}},
		{64, "64 children and lookups", func(n int) string { return head + "lookups: [" + numbered("{topic: c, on: a, as: b%d}", n) + "]" }},
		{2000, "limit is 2000", func(n int) string { return small + "fields: [" + numbered("f%d", n) + "]" }},
		{16, "limit is 16", func(n int) string { return small + "    id: [" + numbered("f%d", n) + "]" }},
	} {
		parse(t, c.text(c.limit))
		_, err := Parse("j", []byte(c.text(c.limit+1)))
		wantError(t, err, c.want)
	}
}

func TestAliasesCannotBlowUpASmallFile(t *testing.T) {
	doubling := small + "topics:\n  c0: &m0 {format: json}\n"
	for i := range 7 {
		doubling += fmt.Sprintf("  c%d: &m%[1]d {<<: [%s]}\n", i+1, strings.Repeat(fmt.Sprintf("*m%d,", i), 30))
	}
	for text, want := range map[string]string{
		head + "children: &c [{topic: c, on: a, as: b, children: *c}]": "8 levels",
		head + "children: &c {topic: c, on: a, as: b, <<: *c}":         "into itself",
		doubling: "100000 values",
	} {
		_, err := Parse("j", []byte(text))
		wantError(t, err, want)
	}
}

func TestDashLoadsStandardInput(t *testing.T) {
	file, err := os.Open("testdata/shop.yaml")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	defer func(stdin *os.File) { os.Stdin = stdin }(os.Stdin)
	os.Stdin = file
	if join, err := Load("-"); err != nil || join.To != (Name{"customers-full", "stdin:2"}) {
		t.Errorf("got %+v, %v", join, err)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		shop(f), small + "where: ! a", "\xff\xfea\x00", small + "lookups: [&l {topic: l, on: [a\\.b], as: l}, {<<: *l, as: m}]",
		small + `where: not (a.b in [1, -2.5e3, null]) || $value["c"] matches "^x+" and 1 < d <= 2`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		join, err := Parse("j", content)
		if err != nil {
			if !strings.HasPrefix(err.Error(), "j:") {
				t.Fatalf("the error has no place: %v", err)
			}
			return
		}
		join.Parent.Walk(func(table *Table) {
			if _, ok := join.Sources[table.Topic.Text]; !ok || !legalTopic(table.Topic.Text) || table.Topic.Text == join.To.Text {
				t.Errorf("the topic %q got through", table.Topic.Text)
			}
			for _, n := range table.Nests {
				if len(n.On) == 0 || n.As.Text == "" {
					t.Errorf("the nest %+v got through", n)
				}
			}
		})
		if !legalTopic(join.To.Text) || len(join.Parent.Nests) == 0 || len(join.Fingerprint()) != 6 {
			t.Errorf("the join %+v got through", join)
		}
	})
}
