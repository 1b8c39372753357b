package kstream_test

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

func TestRepartitionGathersAKeyThatItsProducersScattered(t *testing.T) {
	b, counts := topology.New(), operatortest.Numbers("counts")
	ktable.To(kstream.Count(kstream.GroupByKey(repartition(kstream.From(b, in)), "by-key"), "count"), counts)
	d := operatortest.Start(t, b, streamstest.Config{Partitions: 3})
	for partition := range int32(3) {
		d.SendBytes("in", partition, []byte("k"), []byte("v"))
	}
	operatortest.WantWrites(t, d, counts, "k=3")
}

func TestRepartitionKeepsEachRecordOnceAndInOrderOnTheASeed(t *testing.T) {
	for seed := uint64(1); seed <= 10; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			b := topology.New()
			kstream.To(repartition(kstream.From(b, in)), out)
			d := operatortest.Start(t, b, streamstest.Config{Seed: seed})
			var want []string
			for i := range 100 {
				streamstest.Send(d, in, "k", strconv.Itoa(i))
				want = append(want, fmt.Sprint("k=", i))
			}
			operatortest.WantWrites(t, d, out, want...)
		})
	}
}

func TestToTableKeepsTheLatestValueOfANewKey(t *testing.T) {
	b := topology.New()
	byInitial := kstream.Rekey(kstream.From(b, in), serde.String(), func(_, v string) (string, bool) { return v[:1], true })
	ktable.To(kstream.ToTable(byInitial, "latest"), out)
	d := operatortest.Start(t, b, streamstest.Config{})
	for _, fruit := range []string{"apple", "banana", "apricot", "avocado"} {
		streamstest.Send(d, in, fruit, fruit)
	}
	operatortest.WantWrites(t, d, out, "a=avocado", "b=banana")
}
