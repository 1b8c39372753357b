package kafka

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// oneRecord returns a broker whose topic "t" has one record.
func oneRecord(t *testing.T) (*kfake.Cluster, *kgo.Client) {
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "t"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(broker.Close)
	client, err := kgo.NewClient(kgo.SeedBrokers(broker.ListenAddrs()...), kgo.DefaultProduceTopic("t"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	if err := client.ProduceSync(t.Context(), kgo.StringRecord("v")).FirstErr(); err != nil {
		t.Fatal(err)
	}
	return broker, client
}

func TestAFetchWaitsOutAQuota(t *testing.T) {
	broker, client := oneRecord(t)
	broker.ControlKey(int16(kmsg.Fetch), func(request kmsg.Request) (kmsg.Response, error, bool) {
		return &kmsg.FetchResponse{Version: request.GetVersion(), ThrottleMillis: 10}, nil, true
	})
	topic, err := DescribeTopic(t.Context(), client, "t")
	if err != nil {
		t.Fatal(err)
	}
	if fetched, err := (Fetch{Topic: topic}).Do(t.Context(), client); err != nil || len(fetched.Records) != 1 {
		t.Errorf("got %d records and %v, want the one", len(fetched.Records), err)
	}
}

func TestAnEmptyAnswerBeforeTheEndLeavesRecordsPending(t *testing.T) {
	broker, client := oneRecord(t)
	broker.ControlKey(int16(kmsg.Fetch), func(request kmsg.Request) (kmsg.Response, error, bool) {
		broker.KeepControl()
		empty := kmsg.NewPtrFetchResponse()
		empty.Version = request.GetVersion()
		empty.Topics = []kmsg.FetchResponseTopic{{Topic: "t", Partitions: []kmsg.FetchResponseTopicPartition{kmsg.NewFetchResponseTopicPartition()}}}
		return empty, nil, true
	})

	for position, want := range []bool{true, false} {
		if next, pending, err := Pending(t.Context(), client, "t", 0, int64(position)); err != nil || pending != want || next != int64(position) {
			t.Errorf("at offset %d of 1: got %d, %v, %v; want pending to be %v", position, next, pending, err, want)
		}
	}
}
