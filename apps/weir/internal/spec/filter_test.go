package spec

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weirstreams/weir/apps/weir/internal/scalar"
)

func TestFilterListsEachFieldOnce(t *testing.T) {
	filter, err := ParseFilter(`a.b > 1 and c or a["b"] < 5 or $value["a.b"].in == c`, "--where")
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, path := range filter.Paths {
		got = append(got, fmt.Sprint(path.Names, path.At))
	}
	if want := "[a b]--where [c]--where [a.b in]--where"; strings.Join(got, " ") != want {
		t.Errorf("got %q", got)
	}
}

func TestWhatAFilterCannotDoIsRefusedByName(t *testing.T) {
	for text, want := range map[string]string{
		" ": "empty", "a = 1": "use ==", "a <> 1": "use !=", "a AND b": "write and", "a is null": "== null",
		"a in (1, 2)": "square brackets", "a ==": "ends too soon", "(a": "ends too soon", `a == "x`: "not terminated",
		"a + 1 > 2": `operator "+"`, "a ?? b": `operator "??"`, "a?.b": `operator "?."`, "a; b": `operator ";"`, "a in 1..3": "list of literals",
		"len(a) > 1": "function len()", "f(a)": "function f()", "a.f()": "function a.f()", "a ? b : c": "a choice",
		"a[0] == 1": "an index", "a[1:] == 1": "a slice", "a == {}": "a map", "a == [1]": `only after "in"`, `a == b"x"`: "bytes",
		"a // b": "comments", "a /* b */ or c": "comments", "-a > 1": `sign "-"`, "a > 2024-01-01": "date in quotes",
		"not a == 1": "not (a == b)", "a == b == c": "used as a value", `"a == 1"`: "not a condition", "null": "not a condition",
		`"a" == 1`: "reads no field", `"x" in tags`: "list of literals", "a in [b]": "has the field b", `a in [1, "x"]`: "mixes",
		"a contains 1": "takes a string", "a matches b": "pattern in quotes", `a matches "("`: "RE2",
		"a == 007": "not a number", "a == 0x10": "not a number", "a == 1e9999": "exponent",
		"a == True": "write the literal as true", "$key.a == 1": "$key cannot", "$env.a": "$value[",
		`a matches "` + strings.Repeat("x{1000}", 11) + `"`:     "10000 steps",
		strings.Repeat("(", 33) + "a" + strings.Repeat(")", 33): "32 levels",
		strings.Repeat("!", 33) + "a":                           "32 levels",
		strings.Repeat("a", 8193):                               "limit is 8192",
	} {
		_, err := ParseFilter(text, "--where")
		wantError(t, err, "--where: in the filter, ", want)
	}
}

func FuzzParseFilter(f *testing.F) {
	f.Add(`not (a.b in [1, -2.5e3, null]) || $value["é"] matches "^x+" and 1 < d <= 2`)
	f.Add("a not contains `b` && !c")
	f.Fuzz(func(t *testing.T, text string) {
		filter, err := ParseFilter(text, "f")
		if err != nil {
			return
		}
		if _, err := filter.Match(make([]scalar.Value, len(filter.Paths))); err != nil {
			t.Errorf("a row of nulls is an error: %v", err)
		}
	})
}
