package ktable_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/ktable"
)

// wantOrder sends rows in a shuffled order, and wants them listed as given.
func wantOrder[K any](t *testing.T, keys serde.Serde[K], ascending ...K) {
	t.Helper()
	b, in, lists := topology.New(), topology.NewTopic("in", keys, serde.JSON[int]()), operatortest.JSON[[]int]("lists")
	all := ktable.GroupBy(ktable.From(b, in), "all", serde.String(), func(K, int) (string, bool) { return "P", true })
	ktable.To(ktable.Collect(all, "lists"), lists)
	d := operatortest.Start(t, b, streamstest.Config{})

	ranks := rand.New(rand.NewPCG(1, 1)).Perm(len(ascending))
	for _, rank := range ranks {
		streamstest.Send(d, in, ascending[rank], rank)
	}
	slices.Sort(ranks)
	operatortest.WantTable(t, d, lists, map[string][]int{"P": ranks})

	streamstest.Delete(d, in, ascending[0])
	operatortest.WantTable(t, d, lists, map[string][]int{"P": ranks[1:]})
}

func TestStringKeysAreListedBytewise(t *testing.T) {
	wantOrder(t, serde.String(), "", "\x00", "10", "9", "B", "a", "aa", "b", "é")
	wantOrder(t, serde.JSON[string](), "", "\n", " ", "a", "a ", "a!", "aa")
	wantOrder(t, serde.Bytes(), []byte{}, []byte{0}, []byte{0, 0}, []byte{0, 1}, []byte{1}, []byte{0xff})
}

func TestNumberKeysAreListedByValue(t *testing.T) {
	wantOrder(t, serde.Int64(), math.MinInt64, -256, -1, 0, 9, 10, 256, math.MaxInt64)
	wantOrder(t, serde.JSON[int](), -10, -9, 0, 9, 10)
	wantOrder(t, serde.JSON[uint64](), 0, 9, 10, math.MaxUint64)
	wantOrder(t, serde.Float64(), math.Inf(-1), -2.5, -1, 0, 0.5, 10, math.Inf(1))
}

func TestStructKeysAreListedFieldByField(t *testing.T) {
	type key struct {
		Shop string
		Line int
		Gift bool
		Note *string
		Path []int
	}
	wantOrder(t, serde.JSON[key](),
		key{Shop: "a", Line: -1}, key{Shop: "a", Line: 9}, key{Shop: "a", Line: 10},
		key{Shop: "a", Line: 10, Path: []int{2}}, key{Shop: "a", Line: 10, Path: []int{2, 0}}, key{Shop: "a", Line: 10, Path: []int{10}},
		key{Shop: "a", Line: 10, Note: new("")}, key{Shop: "a", Line: 10, Gift: true},
		key{Shop: "a\x00", Line: -5}, key{Shop: "ab", Line: -5})
}

func TestTimeKeysAreListedByInstant(t *testing.T) {
	east := time.FixedZone("", 3600)
	wantOrder(t, serde.JSON[time.Time](), time.Unix(-1, 0).UTC(), time.Unix(0, 0).In(east), time.Unix(0, 1).UTC(), time.Unix(1, 0).UTC())
}

func TestGenericRecordKeysAreListedByTheirFieldsInNameOrder(t *testing.T) {
	type key = map[string]int
	wantOrder(t, serde.JSON[key](), key{"a": 9, "b": 10}, key{"a": 10, "b": 9}, key{"a": 10, "b": 10})
}
