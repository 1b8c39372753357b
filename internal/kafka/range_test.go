package kafka

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka/retry"
)

func TestARangeWhoseStartWasDeletedIsNotSkipped(t *testing.T) {
	broker, client := oneRecord(t)
	var first kadm.Offsets
	first.AddOffset("t", 0, 1, -1)
	_, err := kadm.NewClient(client).DeleteRecords(t.Context(), first)
	if err = errors.Join(err, client.ProduceSync(t.Context(), kgo.StringRecord("v")).FirstErr()); err != nil {
		t.Fatal(err)
	}
	err = ReadRange(t.Context(), []kgo.Opt{kgo.SeedBrokers(broker.ListenAddrs()...)}, PartitionRange("t", 0, 0, 2), func(records []*kgo.Record) error {
		t.Errorf("got %d records from past the gap", len(records))
		return nil
	})
	if !errors.Is(err, ErrDataLoss) {
		t.Errorf("got %v, want a loss of data", err)
	}
}

func TestAMissingTopicIsNamedAndMayYetAppear(t *testing.T) {
	_, client := oneRecord(t)
	if starts, ends, err := ListExtent(t.Context(), client, "t", LastStable); err != nil || len(starts) != 1 || ends[0] != 1 {
		t.Errorf("got %v to %v and %v, want one record", starts, ends, err)
	}
	if _, err := ListOffsets(t.Context(), client, LogStart, "t", "absent"); !errors.Is(err, ErrNoTopic) || !retry.Transient(err) {
		t.Errorf("got %v, want a transient error about the topic", err)
	}
}
