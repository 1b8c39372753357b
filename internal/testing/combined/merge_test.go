package combined_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

var other = topology.NewTopic("other", serde.String(), serde.Int64())

func windowsOfBoth() *topology.Builder {
	b := topology.New()
	both := kstream.MergeInPlace(kstream.From(b, in), kstream.From(b, other))
	kstream.Count(kstream.WindowBy(kstream.GroupByKey(both, "by-key"), topology.Tumbling(10*time.Millisecond), topology.Grace(0)), "counts")
	return b
}

func TestAnOrderedBacklogMergedInPlaceHasNothingLate(t *testing.T) {
	for seed := range uint64(5) {
		d := operatortest.Start(t, windowsOfBoth(), streamstest.Config{Seed: seed})
		for i := range int64(300) {
			topic := [...]topology.Topic[string, int64]{in, other}[i%2]
			streamstest.SendRecord(d, topic, topology.Record[string, int64]{Key: fmt.Sprint(i % 7), Time: time.UnixMilli(i + 1)})
		}
		operatortest.Must(t, d.Commit())
		operatortest.WantEqual(t, len(d.Dropped()), 0)

		sendAt(d, "0", 0, 1)
		operatortest.Must(t, d.Commit())
		operatortest.WantEqual(t, d.Dropped(), map[string]int64{"late": 1})
	}
}

func TestTopicsMergedInPlaceNeedNotBePartitionedAlike(t *testing.T) {
	for _, partitions := range []int32{2, 3} {
		b := topology.New()
		ktable.To(kstream.Count(kstream.GroupByKey(kstream.MergeInPlace(kstream.From(b, in), kstream.From(b, other)), "by-key"), "counts"), out)
		d := operatortest.Start(t, b, streamstest.Config{TopicPartitions: map[string]int32{"other": partitions}})
		streamstest.Send(d, in, "key", 0)
		for partition := range partitions {
			d.SendBytes("other", partition, []byte("key"), make([]byte, 8))
		}
		operatortest.WantTable(t, d, out, map[string]int64{"key": 1 + int64(partitions)})
	}
}

func TestAReleaseThatSplitsTopicsThatWereMergedInPlaceRepeatsNothing(t *testing.T) {
	merged, apart := topology.New(), topology.New()
	kstream.To(kstream.MergeInPlace(kstream.From(merged, in), kstream.From(merged, other)), out)
	kstream.To(kstream.From(apart, in), out)
	kstream.To(kstream.From(apart, other), out)
	d := start(t, merged)
	for i, next := range []*topology.Builder{apart, merged, apart} {
		streamstest.Send(d, in, "a", int64(i))
		streamstest.Send(d, other, "b", int64(i))
		operatortest.WantWrites(t, d, out, fmt.Sprint("a=", i), fmt.Sprint("b=", i))
		operatortest.Must(t, d.Restart(operatortest.Build(t, next)))
	}
}
