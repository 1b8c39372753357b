package spec

import (
	"strings"
	"testing"

	"github.com/weirstreams/weir/apps/weir/internal/scalar"
)

var row = map[string]scalar.Value{
	"id":     {Kind: scalar.Number, Text: "9007199254740993"},
	"huge":   {Kind: scalar.Number, Text: "18446744073709551615"},
	"price":  {Kind: scalar.Number, Text: "0.10"},
	"debt":   {Kind: scalar.Number, Text: "-3"},
	"name":   {Kind: scalar.String, Text: "Zoë Day"},
	"day":    {Kind: scalar.String, Text: "Day"},
	"active": {Kind: scalar.Bool, Text: "true"},
	"hidden": {Kind: scalar.Bool, Text: "false"},
	"at":     {Kind: scalar.Time, Text: "2024-03-01T12:00:00Z"},
	"tags":   {Kind: scalar.Nested},
}

// onRow returns a call of a filter on the row, in which any other field is null.
func onRow(t testing.TB, text string) func() (bool, error) {
	t.Helper()
	filter, err := ParseFilter(text, "--where")
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	var values []scalar.Value
	for _, path := range filter.Paths {
		values = append(values, row[path.String()])
	}
	return func() (bool, error) { return filter.Match(values) }
}

func wantMatches(t *testing.T, cases map[string]bool) {
	t.Helper()
	for text, want := range cases {
		if got, err := onRow(t, text)(); got != want || err != nil {
			t.Errorf("%.80s is %t, %v", text, got, err)
		}
	}
}

func TestNumbersCompareExactly(t *testing.T) {
	wantMatches(t, map[string]bool{
		"id == 9007199254740993": true, "id == 9007199254740992": false, "id > 9_007_199_254_740_992.5": true,
		"id in [9007199254740992]": false, "id in [9007199254740992, 9007199254740993]": true,
		"huge == 18446744073709551615": true, "huge >= 18446744073709551616": false, "huge < 1e400": true,
		"price == .1": true, "price in [1e-1]": true, "price < 0.10000000000000000001": true, "price <= 0.09": false,
		"debt == -3": true, "-4 < debt": true, "-4 < debt < -3": false, "debt < price": true, "debt != +3": true,
		`name != "é" and debt == -3`: true,
	})
}

func TestNullEqualsOnlyNull(t *testing.T) {
	wantMatches(t, map[string]bool{
		"gone == null": true, "nil == gone": true, "gone != null": false, "gone == other": true, "gone == 0": false, `gone != ""`: true,
		"gone < 1": false, "gone >= 1": false, "gone <= null": false, "id > null": false, "gone": false, "not gone": true,
		`gone contains ""`: false, `gone matches ""`: false, "name contains gone": false,
		"gone in [1]": false, "gone in [1, null]": true, "gone not in [1]": true,
		"tags == null": false, "tags != null": true, "tags in [null]": false,
	})
}

func TestStringsTimesAndConnectives(t *testing.T) {
	wantMatches(t, map[string]bool{
		`name contains "ë D"`: true, `name startsWith "Day"`: false, `name startsWith 'Zo'`: true, "name endsWith day": true,
		"name matches `^Z\\S+ `": true, `name not matches "^Z"`: false, `name > "Z"`: true,
		`day in ["Day", "Night"]`: true, `day not in ["day"]`: true, "day in []": false,
		`at > "2024-03-01"`: true, `at == "2024-03-01T13:00:00+01:00"`: true, `at in ["2024-03-01 12:00:00"]`: true, `"2024-03-02" <= at`: false,
		"active": true, "!active": false, "hidden == false": true, "active in [false]": false, "true": true,
		"active or hidden and hidden": true, "(active || hidden) && hidden": false, "hidden or hidden": false,
		"hidden and name > 1": false, "active or name > 1": true,
		strings.Repeat("hidden or ", 800) + "active": true,
	})
}

func TestKindsThatCannotBeComparedAreAnError(t *testing.T) {
	for text, want := range map[string][]string{
		`id == "7"`: {"id, which is a number", "without quotes"}, "7 != name": {"name, which is a string", `write "7"`},
		"not (name in [7])": {"name, which is a string"}, `id in ["7"]`: {"id, which is a number"},
		"tags == 1": {"tags", "a field inside it"}, "tags == tags": {"tags"}, "id < name": {"id", "name", "one kind"},
		`at > "soon"`: {"at, which is a time", "2006-01-02"}, "active == 1": {"active", "true or false"},
		`id contains "9"`: {"contains on id"}, "name contains tags": {"contains on tags"}, "hidden or id": {"id as a condition"},
	} {
		matched, err := onRow(t, text)()
		wantError(t, err, append(want, "--where: the filter ")...)
		if matched {
			t.Errorf("%s matched", text)
		}
	}
}

const typical = `active and price >= 0.05 and id not in [1, 2, 3] and day in ["Day"] and at > "2024-01-01" and name startsWith "Z"`

func TestTypicalMatchAllocatesNothing(t *testing.T) {
	match := onRow(t, typical)
	if allocations := testing.AllocsPerRun(100, func() {
		if matched, err := match(); !matched || err != nil {
			t.Fatal(matched, err)
		}
	}); allocations > 0 {
		t.Errorf("a match allocates %v times", allocations)
	}
}

func BenchmarkMatch(b *testing.B) {
	match := onRow(b, typical)
	for b.Loop() {
		if _, err := match(); err != nil {
			b.Fatal(err)
		}
	}
}
