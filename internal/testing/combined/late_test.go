package combined_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
)

func TestSlowCallsForLateRecordsKeepTheirOrder(t *testing.T) {
	var called []int64
	b := topology.New()
	windows := kstream.WindowBy(kstream.GroupByKey(kstream.From(b, in), "by-key"), topology.Tumbling(10*time.Millisecond), topology.Grace(0))
	kstream.Count(windows, "counts")
	kstream.To(kstream.MapConcurrent(kstream.Late(windows), "report", 1, func(_ context.Context, _ string, v int64) (int64, error) {
		called = append(called, v)
		return v, nil
	}), out)

	d := start(t, b)
	sendAt(d, "a", 0, 15)
	wantValues(t, d)
	sendAt(d, "a", 0, 25)
	sendAt(d, "a", 1, 16) // late only once the record before it has been taken
	sendAt(d, "a", 2, 1)
	wantValues(t, d, 1, 2)
	if !slices.Equal(called, []int64{1, 2}) {
		t.Errorf("the calls were for %v; want [1 2]", called)
	}
}
