package spec

import (
	"fmt"
	"strings"
	"testing"
)

func smallFlags() Flags {
	return Flags{Parent: "p", Child: "c", On: []string{"p_id"}, As: "cs", To: "out"}
}

func TestFlagsAndFileDescribeOneJoin(t *testing.T) {
	flags := smallFlags()
	flags.On, flags.Fields, flags.OrderBy, flags.ID = []string{"a, $key.b", "c"}, []string{`x,y\,z\ `}, []string{"-x,y"}, []string{"x"}
	flags.Where, flags.Format, flags.KeyFormat = "x>1", "json", "long"
	got, err := flags.Join()
	if err != nil {
		t.Fatal(err)
	}
	want := parse(t, head+`children: {topic: c, on: [a, $key.b, c], as: cs, fields: [x, 'y\,z '], order_by: [-x, y], where: x > 1}
topics: {p: &s {format: json, key_format: long}, c: *s}`)
	n := got.Parent.Nests[0]
	if got.Fingerprint() != want.Fingerprint() || fmt.Sprint(n.ID) != "[x]" || n.On[2].At != "--on" {
		t.Errorf("got %+v", n)
	}
}

func TestAppIDIsTheFlagsThenTheFilesThenTheDefault(t *testing.T) {
	for want, flags := range map[string]Flags{
		"mine": {File: "testdata/shop.yaml", AppID: "mine"}, "shop": {File: "testdata/shop.yaml"}, "weir-join-out": smallFlags(),
	} {
		if join, err := flags.Join(); err != nil || join.AppID != want {
			t.Errorf("want %s, got %+v, %v", want, join, err)
		}
	}
}

func TestWrongFlagsAreNamedTogether(t *testing.T) {
	long := smallFlags()
	long.To = strings.Repeat("a", 249)
	for _, c := range []struct {
		flags Flags
		want  []string
	}{
		{Flags{}, []string{"no join is given"}},
		{Flags{File: "testdata/absent.yaml"}, []string{"cannot read the join", "absent.yaml"}},
		{Flags{File: "testdata/shop.yaml", To: "a", ID: []string{"b"}}, []string{"--to: it cannot go with --file", "--id: it cannot"}},
		{Flags{File: "testdata/shop.yaml", AppID: "a b"}, []string{`--app-id: "a b" is not a legal`}},
		{
			Flags{Parent: "p", To: "p", On: []string{""}, Where: "a = 1", Format: "jsno"},
			[]string{"--child: it is missing", "--as: it is missing", "--on: the path", "--to: the output", "--where: ", `--format: "jsno"`},
		},
		{long, []string{"--to: ", "give one with --app-id"}},
	} {
		join, err := c.flags.Join()
		wantError(t, err, c.want...)
		if join != nil {
			t.Errorf("a join came with the error %v", err)
		}
	}
}
