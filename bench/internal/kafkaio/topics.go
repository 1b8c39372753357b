package kafkaio

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Create returns once every partition of the new topics serves, so that a program
// started next finds them.
func Create(ctx context.Context, client *kgo.Client, partitions int, configs map[string]*string, topics ...string) error {
	admin := kadm.NewClient(client)
	created, err := admin.CreateTopics(ctx, int32(partitions), -1, configs, topics...)
	if err != nil {
		return fmt.Errorf("creating %v: %w; check that Kafka runs at %v", topics, err, client.OptValue(kgo.SeedBrokers))
	}
	for _, topic := range created.Sorted() {
		if errors.Is(topic.Err, kerr.TopicAlreadyExists) {
			return fmt.Errorf("topic %q exists already, and its records would spoil the check; delete it or use another prefix", topic.Topic)
		}
		if topic.Err != nil {
			return fmt.Errorf("creating topic %q: %w %s", topic.Topic, topic.Err, topic.ErrMessage)
		}
	}
	for {
		ends, err := Offsets(ctx, admin.ListEndOffsets, topics)
		if err != nil || len(ends) == partitions*len(topics) {
			return err
		}
		if err := Sleep(ctx, PollInterval); err != nil {
			return err
		}
	}
}
