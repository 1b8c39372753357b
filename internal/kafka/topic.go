package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstreams/weir/internal/kafka/retry"
)

// ErrNoTopic is wrapped by the error about a topic that does not exist. That error is
// transient, as a broker may have yet to hear of a new one.
var ErrNoTopic = errors.New("it does not exist")

// ErrBrokerStarting is the answer of a broker that has yet to hear from its controller.
// One in ZooKeeper mode then calls every topic unknown.
var ErrBrokerStarting = retry.Later(errors.New("the broker knows of no brokers and no topics, as it has only just started"))

// A Topic is what the cluster says of one.
type Topic struct {
	Name       string
	ID         kadm.TopicID
	Cluster    string // the cluster's id
	Partitions int32
	Replicas   int

	// Err says why the topic cannot be described. Only Name and Cluster are then set.
	Err error

	leaders map[int32]int32 // by partition
}

// NoID is the text of a topic's id on brokers before Kafka 2.8, which give it none.
var NoID = kadm.TopicID{}.String()

// SameID reports whether the texts of two ids can be of one topic. A topic that had
// no id gets one when its brokers are upgraded.
func SameID(a, b string) bool { return a == b || a == NoID || b == NoID }

// DescribeTopic asks a broker, never a cache.
func DescribeTopic(ctx context.Context, client *kgo.Client, name string) (Topic, error) {
	all, err := DescribeTopics(ctx, client, name)
	return all[name], cmp.Or(err, all[name].Err)
}

// DescribeTopics is DescribeTopic in one request. Unless that fails, it has an entry for each name.
func DescribeTopics(ctx context.Context, client *kgo.Client, names ...string) (map[string]Topic, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = make([]kmsg.MetadataRequestTopic, len(names)) // nil would ask for all
	for i := range names {
		request.Topics[i].Topic = &names[i]
	}
	response, err := request.RequestWith(ctx, client)
	if err == nil && len(response.Brokers) == 0 {
		err = ErrBrokerStarting
	}
	all := map[string]Topic{}
	for i := 0; err == nil && i < len(response.Topics); i++ {
		if answer := &response.Topics[i]; answer.Topic != nil {
			all[*answer.Topic] = topicIn(answer, *cmp.Or(response.ClusterID, new("")))
		}
	}
	if err = cmp.Or(err, answersAll(all, names)); err != nil {
		return nil, retry.Kafka(fmt.Errorf("cannot describe topics %q: %w", names, err))
	}
	return all, nil
}

func topicIn(answer *kmsg.MetadataResponseTopic, cluster string) Topic {
	t := Topic{Name: *answer.Topic, Cluster: cluster}
	switch err := kerr.ErrorForCode(answer.ErrorCode); {
	case errors.Is(err, kerr.UnknownTopicOrPartition), err == nil && len(answer.Partitions) == 0:
		t.Err = retry.Later(fmt.Errorf("topic %q: %w", t.Name, ErrNoTopic))
	case err != nil:
		t.Err = retry.Kafka(fmt.Errorf("cannot describe topic %q: %w", t.Name, err))
	default:
		t.ID, t.Partitions, t.Replicas = answer.TopicID, int32(len(answer.Partitions)), len(answer.Partitions[0].Replicas)
		t.leaders = map[int32]int32{}
		for _, p := range answer.Partitions {
			t.leaders[p.Partition] = p.Leader
		}
	}
	return t
}

var errUnanswered = errors.New("the broker's answer lacks it")

func answersAll(answers map[string]Topic, names []string) error {
	for _, name := range names {
		if answers[name].Name == "" {
			return fmt.Errorf("topic %q: %w", name, errUnanswered)
		}
	}
	return nil
}
