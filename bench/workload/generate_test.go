package workload

import (
	"slices"
	"testing"
)

func TestReferenceSizes(t *testing.T) {
	if got := Typical(1_000_000); got.Parents != 100_000 || len(generate(got)) != 1_200_000 {
		t.Errorf("typical is %+v with %d records", got, len(generate(got)))
	}
	if got := Skewed(200_000); got.Parents != 40 || len(generate(got)) != 220_040 {
		t.Errorf("skewed is %+v with %d records", got, len(generate(got)))
	}
}

func TestSeedDecidesTheRecords(t *testing.T) {
	spec := Spec{Parents: 10, Children: 100, ParentChanges: 5, Seed: 1}
	first := generate(spec)
	if !slices.Equal(first, generate(spec)) {
		t.Error("one seed gave two workloads")
	}
	spec.Seed = 2
	if slices.Equal(first, generate(spec)) {
		t.Error("two seeds gave one workload")
	}
}

func countChanges(spec Spec) map[string]int {
	counts := map[string]int{}
	state := newBatch(spec)
	for i, ev := range generate(spec) {
		switch {
		case i < spec.Parents+spec.Children:
		case ev.isParent:
			counts["parent"]++
		case !ev.row.exists:
			counts["delete"]++
		case ev.row.parent == state.children[ev.id].parent:
			counts["edit"]++
		case ev.row.parent == noParent:
			counts["orphan"]++
		default:
			counts["move"]++
		}
		state.apply(ev)
	}
	return counts
}

func TestChangesAreMixedAsDocumented(t *testing.T) {
	spec := Typical(60_000)
	spec.ParentChanges = 500
	got := countChanges(spec)
	for change, want := range map[string]int{"edit": 2000, "move": 2000, "orphan": 1000, "delete": 1000} {
		if got[change] < want*9/10 || got[change] > want*11/10 {
			t.Errorf("%d changes are of kind %s, want about %d", got[change], change, want)
		}
	}
	if got["parent"] != 500 {
		t.Errorf("%d changes of parents, want 500", got["parent"])
	}
}

func TestInsertsAndEditsKeepsEveryChildInPlace(t *testing.T) {
	spec := Typical(5000)
	spec.InsertsAndEdits = true
	if got := countChanges(spec); len(got) != 1 || got["edit"] != 500 {
		t.Errorf("changes are %v, want 500 edits", got)
	}
}

func TestParentsAreMixedInUnlessLast(t *testing.T) {
	spec := Typical(1000)
	firstParent := func() int { return slices.IndexFunc(generate(spec), func(ev event) bool { return ev.isParent }) }
	if at := firstParent(); at > 100 {
		t.Errorf("the first parent is record %d", at)
	}
	spec.ParentsLast = true
	if at := firstParent(); at != 1000 {
		t.Errorf("with ParentsLast the first parent is record %d, want 1000", at)
	}
}

func TestOnlyGeneratedIDsParse(t *testing.T) {
	if id, ok := parseID("child-7", childPrefix, 8); !ok || id != 7 {
		t.Errorf("child-7 parses as %d, %v", id, ok)
	}
	for _, text := range []string{"child-8", "child-07", "child-+7", "child--1", "child-", "7", "parent-7"} {
		if _, ok := parseID(text, childPrefix, 8); ok {
			t.Errorf("%q passes for one of 8 children", text)
		}
	}
}
