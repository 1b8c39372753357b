package streams_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

// The rows that are looked up lie behind more filler than one fetch brings, so
// the stream's records are there first.
func TestKafkaABacklogOfAStreamFindsTheEarlierRowsOfItsTable(t *testing.T) {
	for name, streamPartitions := range map[string]int{"in place": 3, "rekeyed": 2} {
		t.Run(name, func(t *testing.T) {
			f := setup(t, streamPartitions)
			f.CreateTopic(t, "rows", 3)
			f.config.Memory = 64 << 20
			rekeyed, by := name == "rekeyed", topology.PartitionedBy(topology.CRC32())
			start := time.Now().Add(-time.Minute)
			var batch []*kgo.Record
			add := func(topic string, partitions int, key string, value []byte, at time.Duration) {
				batch = append(batch, &kgo.Record{
					Topic: f.Prefix + topic, Key: []byte(key), Value: value, Timestamp: start.Add(at), Partition: task.CRC32.Place([]byte(key), int32(partitions)),
				})
			}
			for i := range 3000 {
				add("rows", 3, fmt.Sprint("filler", i), make([]byte, 2000), 0)
			}
			want := map[string]string{}
			for i := range 20 {
				key := fmt.Sprint("k", i)
				add("rows", 3, key, []byte("row"), time.Millisecond)
				want[key] = key + "+row"
				if rekeyed {
					add("in", streamPartitions, fmt.Sprint(i), []byte(key), 2*time.Millisecond)
				} else {
					add("in", streamPartitions, key, []byte(key), 2*time.Millisecond)
				}
			}
			f.produce(batch, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerBatchMaxBytes(64<<10))

			app := f.start(func(b *topology.Builder) {
				events := kstream.From(b, topology.NewTopic(f.Prefix+"in", serde.String(), serde.String(), by))
				if rekeyed {
					events = kstream.Rekey(events, serde.String(), func(_, v string) (string, bool) { return v, true })
				}
				rows := ktable.From(b, topology.NewTopic(f.Prefix+"rows", serde.String(), serde.String(), by))
				kstream.To(kstream.LeftJoinTable(events, rows, "lookups", func(_, v, row string, _ bool) (string, error) { return v + "+" + row, nil }), f.topic("out"))
			})
			app.reaches("out", want)
			if rekeyed {
				app.until("the repartition topic is purged", func() bool { return f.empty("app-lookups-repartition") })
			}
			app.stop()

			starts, err := f.Admin.ListStartOffsets(t.Context(), f.Prefix+"rows")
			f.check(err)
			starts.Each(func(start kadm.ListedOffset) {
				if start.Offset != 0 {
					t.Errorf("partition %d of the table's topic was purged up to offset %d", start.Partition, start.Offset)
				}
			})
		})
	}
}
