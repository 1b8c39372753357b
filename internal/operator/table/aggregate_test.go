package table

import (
	"testing"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/serde"
)

func FuzzDecodeAccumulator(f *testing.F) {
	scope := &plan.Scope{Task: &task.Context{}}
	a := &Aggregate[string, int64]{scope: scope, Values: operator.Values(scope, serde.Int64(), "changelog")}
	whole, err := a.encode(nil, Accumulator[int64]{Value: -7, Rows: 300, Time: 1_700_000_000_000})
	if err != nil {
		f.Fatal(err)
	}
	for end := range len(whole) + 1 {
		f.Add(whole[:end])
	}
	f.Fuzz(func(t *testing.T, stored []byte) {
		first, err := a.decode(stored)
		if err != nil {
			return
		}
		encoded, err := a.encode(nil, first)
		if err != nil {
			t.Fatal(err)
		}
		if second, err := a.decode(encoded); err != nil || second != first {
			t.Fatalf("%+v came back as %+v, %v", first, second, err)
		}
	})
}
