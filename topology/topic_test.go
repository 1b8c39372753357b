package topology_test

import (
	"fmt"
	"testing"

	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
)

func TestOutputIsPlacedByItsTopicsPartitioner(t *testing.T) {
	var asked []string
	last := topology.NewPartitioner("last", func(key []byte, n int32) int32 {
		asked = append(asked, fmt.Sprintf("%s of %d", key, n))
		return n - 1
	})
	b, placed := topology.New(), operatortest.Strings("placed", topology.PartitionedBy(last))
	kstream.To(kstream.From(b, in), placed)
	d := operatortest.Start(t, b, streamstest.Config{TopicPartitions: map[string]int32{"placed": 7}})
	streamstest.Send(d, in, "k", "v")
	operatortest.WantWrites(t, d, placed, "k=v")
	operatortest.WantEqual(t, asked, []string{"k of 7"})
}

func TestPartitionerThatChoosesNoPartitionStopsTheApp(t *testing.T) {
	b, beyond := topology.New(), topology.NewPartitioner("beyond", func(_ []byte, n int32) int32 { return n })
	kstream.To(kstream.From(b, in), operatortest.Strings("placed", topology.PartitionedBy(beyond)))
	d := operatortest.Start(t, b, streamstest.Config{})
	streamstest.Send(d, in, "k", "v")
	operatortest.WantError(t, d.Commit(), `partitioner beyond chose partition 3 of topic "placed", which has 3`)
}
