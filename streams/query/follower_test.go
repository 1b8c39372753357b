package query_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/streams/query"
)

func TestKafkaAViewOfRecordsThatCompressWellOpensAgainFromItsDisk(t *testing.T) {
	const partitions, rows = 3, 40
	f := setup(t)
	in, config := textInput(f, "in", partitions), f.viewConfig()
	config.StateDir = t.TempDir()
	producer, err := kgo.NewClient(kgo.SeedBrokers(f.Brokers...), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.ZstdCompression()))
	f.check(err)
	defer producer.Close()
	write := func(value string, times int) {
		var records []*kgo.Record
		for i := range partitions * times {
			partition := int32(i % partitions)
			records = append(records, &kgo.Record{Topic: in.Name(), Partition: partition, Key: fmt.Append(nil, partition), Value: []byte(value)})
		}
		f.check(producer.ProduceSync(t.Context(), records...).FirstErr())
	}
	opensWith := func(want string) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		view, err := query.OpenView(ctx, in.Topic, config)
		f.check(err)
		wantEqual(t, "the row", shown(f, view.Table, "0"), want)
		f.check(view.Close())
	}
	old := strings.Repeat("old", 100)
	write(old, 1)
	opensWith(old)
	write(strings.Repeat("v", 500_000), rows)
	write("new", 1)
	opensWith("new")
}
