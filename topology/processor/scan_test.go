package processor_test

import (
	"fmt"
	"iter"
	"math"
	"slices"
	"testing"

	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology/processor"
)

// holding runs f in a processor whose store has some keys.
func holding[K any](t *testing.T, keys serde.Serde[K], all []K, f func(keyed, *processor.Store[K, string])) error {
	store := processor.NewStore("s", keys, serde.String())
	d := operatortest.Start(t, between(func(c keyed, _ record) error {
		for _, key := range slices.Backward(all) {
			store.Put(c, key, "")
		}
		f(c, store)
		return nil
	}, processor.Uses(store)), one)
	streamstest.Send(d, in, "k", "v")
	return d.Commit()
}

func keysOf[K any](rows iter.Seq2[K, string]) (keys []K) {
	for key := range rows {
		keys = append(keys, key)
	}
	return keys
}

func wantOrder[K any](t *testing.T, keys serde.Serde[K], sorted ...K) {
	operatortest.Must(t, holding(t, keys, sorted, func(c keyed, s *processor.Store[K, string]) {
		operatortest.WantEqual(t, keysOf(s.All(c)), sorted)
		operatortest.WantEqual(t, keysOf(s.From(c, sorted[2])), sorted[2:])
		operatortest.WantEqual(t, keysOf(s.Range(c, sorted[1], sorted[3])), sorted[1:4])
		operatortest.WantEqual(t, keysOf(s.Range(c, sorted[3], sorted[1])), nil)
	}))
}

func TestNumbersSortByValueAndStringsBytewise(t *testing.T) {
	wantOrder(t, serde.String(), "", "a", "a\x00", "ab", "b", "\xff")
	wantOrder(t, serde.Int16(), math.MinInt16, -1, 0, 1, 256)
	wantOrder(t, serde.Int32(), math.MinInt32, -1, 0, 1, 256)
	wantOrder(t, serde.Int64(), math.MinInt64, -1, 0, 1, math.MaxInt64)
	wantOrder(t, serde.Float64(), math.Inf(-1), -2, -0.5, 0, 0.5, 2, math.Inf(1))
}

func TestPrefixScansBytesAndRefusesKeysThatHaveNoPrefixes(t *testing.T) {
	all := []string{"a", "a/", "a/1", "a/\xff", "a0"}
	operatortest.Must(t, holding(t, serde.String(), all, func(c keyed, s *processor.Store[string, string]) {
		operatortest.WantEqual(t, keysOf(s.Prefix(c, "a/")), all[1:4])
	}))
	err := holding(t, serde.JSON[string](), all, func(c keyed, s *processor.Store[string, string]) { keysOf(s.Prefix(c, "a/")) })
	operatortest.WantError(t, err, `Store "s"`, "encoded as JSON", "use Range")
}

func TestALoopMeetsEachKeyAsItIsByThen(t *testing.T) {
	operatortest.Must(t, holding(t, serde.String(), []string{"b", "c", "e", "f"}, func(c keyed, s *processor.Store[string, string]) {
		var met []string
		for key, value := range s.All(c) {
			met = append(met, fmt.Sprint(key, value, len(keysOf(s.All(c)))))
			if key == "b" {
				s.Put(c, "a", "behind")
				s.Delete(c, "b")
				s.Delete(c, "c")
				s.Put(c, "d", "new")
				s.Put(c, "e", "changed")
				s.Put(c, "g", "last")
			}
		}
		operatortest.WantEqual(t, met, []string{"b4", "dnew5", "echanged5", "f5", "glast5"})
	}))
}
