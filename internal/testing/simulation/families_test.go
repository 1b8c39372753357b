package simulation

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/ktable"
)

// Families is the parent-child join, with a count of each parent's children. Every
// value starts with its key and a version that only grows, and a child's ends with
// its parent.
type families struct{ version int }

func newFamilies() job { return &families{} }

var parents = []string{"P", "Q", "R"}

func parentOf(_, child string) (string, bool) {
	parent := child[len(child)-1:]
	return parent, parent != "-"
}

func family(parent string, children []string) string {
	return strings.Join(append([]string{parent}, children...), " ")
}

func (*families) define(b *topology.Builder) {
	byParent := ktable.GroupBy(ktable.From(b, topic("children")), "by-parent", serde.String(), parentOf)
	ktable.To(ktable.LeftJoin(ktable.From(b, topic("parents")), ktable.Collect(byParent, "children-of"),
		func(_, parent string, children []string, _ bool) (string, error) {
			return family(parent, children), nil
		}), topic("families"))
	ktable.To(ktable.MapValues(ktable.Count(byParent, "sizes"),
		func(_ string, n int64) (string, error) { return strconv.FormatInt(n, 10), nil }), topic("sizes"))
}

func (f *families) row(topic, key, rest string) record {
	f.version++
	return record{topic: topic, key: key, value: fmt.Sprintf("%s%03d%s", key, f.version, rest)}
}

func (f *families) draw(random *rand.Rand) (r record) {
	var padding string
	if random.IntN(8) == 0 {
		padding = strings.Repeat(".", smallLimit)
	}
	if random.IntN(4) == 0 {
		r = f.row("parents", parents[random.IntN(len(parents))], padding)
	} else {
		r = f.row("children", string(rune('a'+random.IntN(5))), padding+string("PPQQR-"[random.IntN(6)]))
	}
	if random.IntN(5) == 0 {
		r.value = ""
	}
	return r
}

func (f *families) probe() (records []record) {
	for i, parent := range parents {
		records = append(records, f.row("parents", parent, ""), f.row("children", string(rune('x'+i)), parent))
	}
	return records
}

func latest(records []record) map[string]string {
	table := map[string]string{}
	for _, r := range records {
		table[r.key] = r.value
		if r.value == "" {
			delete(table, r.key)
		}
	}
	return table
}

func (*families) check(read func(string) []record) error {
	lists, children := map[string][]string{}, latest(read("children"))
	for _, key := range slices.Sorted(maps.Keys(children)) {
		if parent, ok := parentOf(key, children[key]); ok {
			lists[parent] = append(lists[parent], children[key])
		}
	}
	want := map[string]map[string]string{"families": {}, "sizes": {}}
	for key, parent := range latest(read("parents")) {
		want["families"][key] = family(parent, lists[key])
	}
	for key, list := range lists {
		want["sizes"][key] = strconv.Itoa(len(list))
	}
	for _, output := range []string{"families", "sizes"} {
		if got := latest(read(output)); !maps.Equal(got, want[output]) {
			return fmt.Errorf("wrong output: %s ends as %v, and the batch gives %v", output, got, want[output])
		}
	}

	// Input that took effect twice would show an older version after a newer one.
	newest := map[string]string{}
	for _, r := range read("families") {
		for row := range strings.FieldsSeq(r.value) {
			who, version := r.key+row[:1], row[1:4]
			if version < newest[who] {
				return fmt.Errorf("wrong output: in family %s, %s went back from version %s to %s", r.key, row[:1], newest[who], version)
			}
			newest[who] = version
		}
	}
	return nil
}
