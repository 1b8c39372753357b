package replay

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestAFetchMustGoOnFromThePosition(t *testing.T) {
	const position = 10
	for name, c := range map[string]struct {
		first, logStart int64
		continues       bool
	}{
		"the next record":                  {10, 0, true},
		"the next record, deleted since":   {10, 15, true},
		"past a hole that compaction left": {14, 10, true},
		"moved up to the start of the log": {14, 14, false},
		"moved down to the end of the log": {7, 0, false},
	} {
		fetched := kgo.FetchPartition{LogStartOffset: c.logStart, Records: []*kgo.Record{{Offset: c.first}}}
		if err := CheckContinues(fetched, position); (err == nil) != c.continues {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
