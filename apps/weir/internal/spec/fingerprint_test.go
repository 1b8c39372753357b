package spec

import (
	"strings"
	"testing"
)

// A change here orphans the internal topics of every running join.
func TestFingerprintsNeverChange(t *testing.T) {
	for text, want := range map[string]string{
		small:   "bfaf82",
		shop(t): "8ffeb6",
		small + `where: not a.b or c in [1.5, null] and d matches "^x" and e <= "y" and f != false`: "9c4bf2",
	} {
		if got := parse(t, text).Fingerprint(); got != want {
			t.Errorf("got %s for %s", got, want)
		}
	}
}

func TestFingerprintFollowsAllThatDecidesTheOutput(t *testing.T) {
	seen := map[string]string{parse(t, shop(t)).Fingerprint(): "the original"}
	for _, change := range [][2]string{
		{"parent: customers", "parent: people"},
		{"customers-full", "full"},
		{"[id, name]", "[id]"},
		{"== true", "== false"},
		{"== true", `== "true"`},
		{"== true", "!= true"},
		{"active", "alive"},
		{"$key.zone", "zone"},
		{"customer.id", `customer\.id`},
		{"as: lines", "as: items"},
		{"-placed_at", "placed_at"},
		{"-placed_at, id", "id, -placed_at"},
		{"lookups: [{", "children: [{"},
		{"\n    children:\n      - {", "\n  - {"},
		{"avro", "json"},
		{"long", "int"},
		{"debezium: true, ", ""},
		{"__unavailable", "x"},
	} {
		got := parse(t, strings.Replace(shop(t), change[0], change[1], 1)).Fingerprint()
		if other, same := seen[got]; same {
			t.Errorf("%q gives the fingerprint of %s", change, other)
		}
		seen[got] = change[1]
	}
}

func TestFingerprintIgnoresSpellingAndWhatLeavesTheOutputAlone(t *testing.T) {
	plain := parse(t, small+`where: a == "x" and not b and c in [1, 20] and d != null`)
	other := parse(t, `# the same
where: (a=='x'&&!b)  &&  (c in [2e1, 1.0] and $value["d"] != nil)
app_id: other
children: {as: cs, on: [p_id], topic: "c", id: n}
lookups: []
topics: {c: {}}
`+head)
	if plain.Fingerprint() != other.Fingerprint() {
		t.Error("the fingerprints differ")
	}
}
