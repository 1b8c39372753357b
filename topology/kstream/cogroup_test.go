package kstream_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

func TestCogroupSumsARekeyedStreamWithOneThatIsNot(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			b, amounts, totals := topology.New(), operatortest.Numbers("amounts"), operatortest.Numbers("totals")
			credits := kstream.Contribute(kstream.GroupByKey(kstream.From(b, amounts), "by-key"), func(_ string, n, sum int64) (int64, error) { return sum + n, nil })
			debits := kstream.Contribute(kstream.GroupBy(kstream.From(b, in), "by-value", serde.String(), operatortest.ByValue),
				func(_, _ string, sum int64) (int64, error) { return sum - 1, nil })
			ktable.To(kstream.Cogroup(credits.And(debits), "sums", serde.Int64(), func() int64 { return 0 }), totals)
			d := operatortest.Start(t, b, streamstest.Config{Seed: seed, TopicPartitions: map[string]int32{"in": 2}})
			random, want := rand.New(rand.NewPCG(seed, 5)), map[string]int64{}
			for i := range int64(100) {
				if key := fmt.Sprint(random.IntN(7)); random.IntN(2) == 0 {
					streamstest.Send(d, amounts, key, i)
					want[key] += i
				} else {
					streamstest.Send(d, in, fmt.Sprint(i), key)
					want[key]--
				}
				if random.IntN(20) == 0 {
					operatortest.WantTable(t, d, totals, want)
					operatortest.Must(t, d.Restart(operatortest.Build(t, b)))
				}
			}
			operatortest.WantTable(t, d, totals, want)
		})
	}
}
