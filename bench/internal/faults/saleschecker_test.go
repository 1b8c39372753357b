package faults

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestTheSalesCheckerTellsEachWayToBeWrong(t *testing.T) {
	const right = "sale-0=none sale-1=3 sale-2=4 tea@0=2"
	for name, test := range map[string]struct {
		output                         string
		missing, short, doubled, stale int
	}{
		"no fault":                  {output: right},
		"a lost sale":               {output: "sale-0=none sale-2=4 tea@0=2", missing: 1},
		"a lost window":             {output: "sale-0=none sale-1=3 sale-2=4", missing: 1},
		"a late sale":               {output: "sale-0=none sale-1=3 sale-2=4 tea@0=1", short: 1},
		"a sale counted twice":      {output: "sale-0=none sale-1=3 sale-2=4 tea@0=3", doubled: 1},
		"a result written twice":    {output: right + " sale-1=3", doubled: 1},
		"a later price":             {output: "sale-0=none sale-1=4 sale-2=4 tea@0=2", stale: 1},
		"a window closed too early": {output: right + " tea@1000=1", stale: 1},
	} {
		l := newSalesChecker()
		l.noteSale("tea", time.UnixMilli(1))
		l.notePrice("tea", "3")
		l.noteSale("tea", time.UnixMilli(999))
		l.notePrice("tea", "4")
		l.noteSale("tea", time.UnixMilli(1000))
		for result := range strings.FieldsSeq(test.output) {
			key, value, _ := strings.Cut(result, "=")
			must(t, l.observe(t.Context(), kgo.KeyStringRecord(key, value)))
		}
		r := l.report()
		if r.missing != test.missing || r.short != test.short || r.doubled != test.doubled || r.stale != test.stale || r.ok() != (test.output == right) {
			t.Errorf("%s: the report is %v", name, r)
		}
	}
}
