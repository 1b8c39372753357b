package jobs

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

const pollInterval = 100 * time.Millisecond

func (j *Job) clicksTopic() string { return j.cfg.Prefix + "clicks" }
func (j *Job) usersTopic() string  { return j.cfg.Prefix + "users" }

func (j *Job) outputTopic() string {
	if j.cfg.Spec.Kind == Windows {
		return j.cfg.Prefix + "counts"
	}
	return j.cfg.Prefix + "visits"
}

// Inputs returns the names of the input topics, the clicks first.
func (j *Job) Inputs() []string {
	if j.cfg.Spec.Kind == Windows {
		return []string{j.clicksTopic()}
	}
	return []string{j.clicksTopic(), j.usersTopic()}
}

// Outputs returns the names of the topics that Verify reads.
func (j *Job) Outputs() []string { return []string{j.outputTopic()} }

// CreateOutputs creates the output topic with the policy that weir would give it,
// for a program that does not create its own.
func (j *Job) CreateOutputs(ctx context.Context) error {
	if j.cfg.Spec.Kind == Windows {
		return j.create(ctx, "compact", j.Outputs())
	}
	return j.create(ctx, "delete", j.Outputs())
}

// create returns once every partition serves, so that a program started next
// finds the topics.
func (j *Job) create(ctx context.Context, policy string, topics []string) error {
	// The answers depend on the records' own times, however old those are.
	configs := map[string]*string{"cleanup.policy": &policy, "retention.ms": new("-1"), "message.timestamp.type": new("CreateTime")}
	created, err := j.admin.CreateTopics(ctx, int32(j.cfg.Partitions), -1, configs, topics...)
	if err != nil {
		return fmt.Errorf("creating %v: %w; check that Kafka runs at %v", topics, err, j.cfg.Brokers)
	}
	for _, topic := range created.Sorted() {
		if errors.Is(topic.Err, kerr.TopicAlreadyExists) {
			return fmt.Errorf("topic %q exists already, and its records would spoil the check; delete it or use another prefix", topic.Topic)
		}
		if topic.Err != nil {
			return fmt.Errorf("creating topic %q: %w %s", topic.Topic, topic.Err, topic.ErrMessage)
		}
	}
	_, err = j.ends(ctx, topics)
	return err
}

// ends waits for a partition that is new or changes its leader.
func (j *Job) ends(ctx context.Context, topics []string) (kadm.ListedOffsets, error) {
	const attempts = 300
	for attempt := 1; ; attempt++ {
		ends, err := j.admin.ListEndOffsets(ctx, topics...)
		if err = errors.Join(err, ends.Error()); err == nil {
			return ends, nil
		} else if attempt == attempts {
			return nil, fmt.Errorf("listing the offsets of %v: %w", topics, err)
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(pollInterval):
		}
	}
}
