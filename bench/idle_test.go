package main

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

func TestTheBrokerShowsTransactions(t *testing.T) {
	testTheBrokerShowsTransactions(t, kafkatest.Fake(t))
}

func testTheBrokerShowsTransactions(t *testing.T, c *kafkatest.Cluster) {
	ctx, topic := t.Context(), c.CreateTopic(t, "output", 1)
	producer, err := kgo.NewClient(kgo.SeedBrokers(c.Brokers...), kgo.TransactionalID(c.Prefix+"app"), kgo.DefaultProduceTopic(topic))
	if err != nil {
		t.Fatal(err)
	}
	defer producer.Close()
	after := func(transactions int) brokerCounts {
		var err error
		for range transactions {
			err = errors.Join(err, producer.BeginTransaction(), producer.ProduceSync(ctx, kgo.StringRecord("x")).FirstErr(), producer.EndTransaction(ctx, kgo.TryCommit))
		}
		f, takeErr := readBrokerCounts(ctx, runEnv{cluster: &cluster{admin: c.Admin}, prefix: c.Prefix})
		if err := errors.Join(err, takeErr); err != nil {
			t.Fatal(err)
		}
		return f
	}
	first, same, later := after(1), after(0), after(3)
	if n := same.transactionsSince(first); n != 0 {
		t.Errorf("got %d transactions where there were none", n)
	}
	// A broker before 4.0 shows only that there was one.
	if n := later.transactionsSince(same); n != 3 && n != 1 || later.offsets < same.offsets+3 {
		t.Errorf("got %d transactions and %d offsets for 3 transactions", n, later.offsets-same.offsets)
	}
}
