package replay

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestAnEmptyAnswerBeforeTheEndLeavesRecordsPending(t *testing.T) {
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "t"))
	if err != nil {
		t.Fatal(err)
	}
	defer broker.Close()
	client, err := kgo.NewClient(kgo.SeedBrokers(broker.ListenAddrs()...), kgo.DefaultProduceTopic("t"))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	if err := client.ProduceSync(t.Context(), kgo.StringRecord("v")).FirstErr(); err != nil {
		t.Fatal(err)
	}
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
