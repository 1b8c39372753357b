package ktable_test

import (
	"testing"

	"github.com/weirstreams/weir/internal/flow/flowtest"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/ktable"
)

func TestRowThatNoLongerPassesAFilterIsDeleted(t *testing.T) {
	b, in, out := topology.New(), flowtest.Numbers("in"), flowtest.Numbers("out")
	ktable.To(ktable.Filter(ktable.From(b, in), func(_ string, v int64) bool { return v > 0 }), out)
	d := flowtest.Start(t, b, streamstest.Config{})
	streamstest.Send(d, in, "k", 1)
	flowtest.WantWrites(t, d, out, "k=1")
	streamstest.Send(d, in, "k", -1)
	flowtest.WantWrites(t, d, out, "k=∅")
}

func TestMapValuesSeesOnlyTheLastValueOfACommit(t *testing.T) {
	b, in, out := topology.New(), flowtest.Numbers("in"), flowtest.Numbers("out")
	var seen []int64
	ktable.To(ktable.MapValues(ktable.From(b, in), func(_ string, v int64) (int64, error) {
		seen = append(seen, v)
		return -v, nil
	}), out)
	d := flowtest.Start(t, b, streamstest.Config{})
	streamstest.Send(d, in, "deleted", 1)
	streamstest.Delete(d, in, "deleted")
	streamstest.Send(d, in, "k", 2)
	streamstest.Send(d, in, "k", 3)
	flowtest.WantWrites(t, d, out, "deleted=∅", "k=-3")
	flowtest.WantEqual(t, seen, []int64{3})
}
