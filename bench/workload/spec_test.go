package workload

import (
	"math"
	"testing"
)

func TestSkewGivesEachParentItsZipfShare(t *testing.T) {
	spec := Spec{Parents: 100, Children: 50_000, Skew: 1, InsertsAndEdits: true}
	want := newBatch(spec)
	for _, ev := range generate(spec) {
		want.apply(ev)
	}
	sizes := want.familySizes()
	for _, parent := range []int{0, 1, 9} {
		if share := float64(spec.LargestFamily()) / float64(parent+1); math.Abs(float64(sizes[parent])/share-1) > 0.1 {
			t.Errorf("parent %d has %d children, want about %.0f", parent, sizes[parent], share)
		}
	}
}
