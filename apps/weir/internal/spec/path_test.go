package spec

import (
	"reflect"
	"strings"
	"testing"
)

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("the error lacks %q: %v", part, err)
		}
	}
}

func TestPathLeadsIntoTheValueOrTheKey(t *testing.T) {
	for text, want := range map[string]Path{
		"a.b":      {Names: []string{"a", "b"}},
		"$key":     {InKey: true},
		"$key.a":   {InKey: true, Names: []string{"a"}},
		`a\.b.c`:   {Names: []string{"a.b", "c"}},
		`\$key`:    {Names: []string{"$key"}},
		`a\\.b\,c`: {Names: []string{`a\`, "b,c"}},
		"_id.$oid": {Names: []string{"_id", "$oid"}},
	} {
		if got, err := ParsePath(text, ""); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s is %#v, %v", text, got, err)
		}
	}
}

func TestMalformedPathIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"": "empty name", "a..b": "empty name", "$key.": "empty name", "$Key.a": "write $key", "a, b": "[a, b]",
		`a\`: "stray backslash", `a\b`: "stray backslash", strings.Repeat("a", 1025): "limit is 1024",
	} {
		_, err := ParsePath(text, "--on")
		wantError(t, err, "--on: ", want)
	}
}
