package ktable_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/ktable"
)

func TestAMaterializedTableHoldsTheLatestRowsThroughCrashes(t *testing.T) {
	for seed := range uint64(20) {
		b := topology.New()
		ktable.Materialize(ktable.Filter(ktable.From(b, children), func(_, v string) bool { return v != "0" }), "kept")
		d, r := operatortest.Start(t, b, streamstest.Config{Seed: seed + 1}), rand.New(rand.NewPCG(seed, 0))
		want := map[string]string{}
		for range 10 {
			for range r.IntN(8) {
				key, value := fmt.Sprint(r.IntN(5)), fmt.Sprint(r.IntN(4))
				want[key] = value
				if value < "2" {
					delete(want, key)
				}
				if value == "1" {
					streamstest.Delete(d, children, key)
				} else {
					streamstest.Send(d, children, key, value)
				}
			}
			operatortest.Must(t, d.Commit())
			if got, err := streamstest.Store[string, string](d, "kept"); err != nil || !maps.Equal(got, want) {
				t.Fatalf("seed %d: got %v, %v; want %v", seed, got, err, want)
			}
		}
	}
}
