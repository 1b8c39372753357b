package workload

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestAFamilyMayShowItsChildsStatesOnlyInOrder(t *testing.T) {
	// The child is in family 0, is edited, moves away, and comes back.
	states := []row{{true, 0, 0}, {true, 1, 0}, {true, 2, 1}, {true, 3, 0}}
	const absent = -1
	for name, tc := range map[string]struct {
		shown []int
		want  Faults
	}{
		"every state":                  {shown: []int{absent, 0, 1, absent, 3}},
		"states merged or repeated":    {shown: []int{0, 0, 3, 3}},
		"a step back":                  {[]int{1, 0, 3}, Faults{StepsBack: 1}},
		"back from before it left":     {[]int{0, absent, 1, 3}, Faults{StepsBack: 1}},
		"its state in another family":  {[]int{2, 3}, Faults{StepsBack: 1}},
		"gone for a while, then found": {[]int{3, absent, absent, 3}, Faults{Dropouts: 1}},
	} {
		h := newHistory(Spec{Parents: 2, Children: 1})
		for _, state := range states {
			h.expect(event{row: state})
		}
		for _, i := range tc.shown {
			var children []Child
			if i != absent {
				children = append(children, childOf(0, states[i]))
			}
			h.followChildren(0, new(kgo.Record), children)
		}
		if got := h.findings.faults; got != tc.want {
			t.Errorf("%s: got %+v, want %+v", name, got, tc.want)
		}
	}
}

func TestTotalsMustTakeEachRecordOnce(t *testing.T) {
	for name, tc := range map[string]struct {
		totals []Total
		want   Faults
	}{
		"in any order":           {totals: []Total{{1, 10}, {2, 110}, {3, 111}}},
		"one is left out":        {[]Total{{1, 1}, {2, 101}}, Faults{Uncounted: 1}},
		"one is taken twice":     {[]Total{{1, 1}, {2, 11}, {3, 21}, {4, 121}}, Faults{CountedTwice: 1}},
		"one in another's place": {[]Total{{1, 1}, {2, 2}, {3, 102}}, Faults{CountedTwice: 1}},
		"an output is repeated":  {[]Total{{1, 1}, {2, 11}, {2, 11}, {3, 111}}, Faults{RepeatedCounts: 1}},
		"an output is missing":   {[]Total{{1, 1}, {3, 111}}, Faults{SkippedCounts: 1}},
		"state ran ahead":        {[]Total{{1, 1}, {2, 11}, {4, 211}}, Faults{SkippedCounts: 1, CountedTwice: 1}},
		"a wrong sum":            {[]Total{{1, 1}, {2, 11}, {3, 50}}, Faults{WrongSums: 1}},
	} {
		h := newHistory(Spec{Parents: 1})
		for _, amount := range []int64{1, 10, 100} {
			h.totals[0].expect(amount)
		}
		for _, total := range tc.totals {
			h.totals[0].observe(total, &h.findings, func() string { return name })
		}
		got := h.outstanding().faults
		got.add(h.findings.faults)
		if got != tc.want {
			t.Errorf("%s: got %+v, want %+v", name, got, tc.want)
		}
	}
}
