package embedded_test

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/streams/embedded"
)

func Example() {
	cluster, err := embedded.Start(embedded.Config{})
	if err != nil {
		panic(err)
	}
	defer cluster.Close()

	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.Brokers()...), kgo.ConsumeTopics("greetings"))
	if err != nil {
		panic(err)
	}
	defer client.Close()

	ctx := context.Background()
	if _, err := kadm.NewClient(client).CreateTopic(ctx, 1, 1, nil, "greetings"); err != nil {
		panic(err)
	}
	if err := client.ProduceSync(ctx, &kgo.Record{Topic: "greetings", Value: []byte("hello")}).FirstErr(); err != nil {
		panic(err)
	}
	for _, record := range client.PollFetches(ctx).Records() {
		fmt.Println(string(record.Value))
	}
	// Output: hello
}
