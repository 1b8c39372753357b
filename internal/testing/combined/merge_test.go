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

func TestTopicsMergedInPlaceMustBePartitionedAlike(t *testing.T) {
	_, err := streamstest.New(operatortest.Build(t, windowsOfBoth()), streamstest.Config{TopicPartitions: map[string]int32{"other": 2}})
	operatortest.WantError(t, err, "3 and 2 partitions", "use Merge")

	d := operatortest.Start(t, windowsOfBoth(), streamstest.Config{})
	for partition := range int32(2) {
		d.SendBytes("other", partition, []byte("key"), make([]byte, 8))
	}
	operatortest.WantError(t, d.Commit(), "use Merge")
}

func TestAReleaseMayNotSplitTopicsThatWereMergedInPlace(t *testing.T) {
	merged, apart := topology.New(), topology.New()
	kstream.To(kstream.MergeInPlace(kstream.From(merged, in), kstream.From(merged, other)), out)
	kstream.To(kstream.From(apart, in), out)
	kstream.To(kstream.From(apart, other), out)
	operatortest.WantError(t, start(t, merged).Restart(operatortest.Build(t, apart)), "keep the merged topics as they were")
}
