package embedded_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestAbortedRecordsStayHiddenFromAReaderWithSmallFetches(t *testing.T) {
	cluster, producer := start(t, kgo.TransactionalID("x"), kgo.DefaultProduceTopic("t"), kgo.ProducerBatchCompression(kgo.NoCompression()))
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	_, err := kadm.NewClient(producer).CreateTopic(t.Context(), 1, 1, nil, "t")
	check(err)
	for _, commit := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit} {
		check(producer.BeginTransaction())
		for range 10 {
			check(producer.ProduceSync(t.Context(), &kgo.Record{Value: make([]byte, 1000)}).FirstErr())
		}
		check(producer.EndTransaction(t.Context(), commit))
	}

	reader, err := kgo.NewClient(kgo.SeedBrokers(cluster.Brokers()...), kgo.ConsumeTopics("t"), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxBytes(3000))
	check(err)
	defer reader.Close()
	fetches := reader.PollFetches(t.Context())
	check(fetches.Err())
	if first := fetches.Records()[0].Offset; first != 11 {
		t.Errorf("the first record has offset %d, want the one after the ten that were aborted and their marker", first)
	}
}
