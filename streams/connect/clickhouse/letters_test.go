package clickhouse

import (
	"encoding/json"
	"testing"
)

func TestGapsKeepEachDeadLetterAndFitInTheMetadata(t *testing.T) {
	var g gaps
	const letters, first = 1000, int64(1) << 50
	offset := func(i int64) int64 { return first + i*i*1000 }
	for i := range int64(letters) {
		g.add(offset(i))
	}
	var count int64
	for _, each := range g {
		count += each.Count
	}
	for i := range int64(letters) {
		if g.find(offset(i)) < 0 {
			t.Fatalf("letter %d is in no gap", i)
		}
	}
	text, _ := json.Marshal(g)
	if count != letters || g.find(first-1) >= 0 || g.find(offset(letters-1)-1) >= 0 || len(text) > 2048 {
		t.Errorf("the gaps count %d letters in %d bytes: %s", count, len(text), text)
	}
}
