package workload

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

const (
	maxFamilyBytes = 8 << 20
	historyLife    = 7 * 24 * time.Hour
)

func (c Config) childrenTopic() string         { return c.Prefix + "children" }
func (c Config) parentsTopic(kind int) string  { return c.Prefix + "parents-" + kinds[kind] }
func (c Config) familiesTopic(kind int) string { return c.Prefix + "families-" + kinds[kind] }
func (c Config) totalsTopic() string           { return c.Prefix + "totals" }

// Inputs returns the names of the input topics, the children first.
func (j *Job) Inputs() []string {
	return append([]string{j.cfg.childrenTopic()}, perKind(j.cfg.parentsTopic)...)
}

// Outputs returns the names of the topics that Check reads.
func (j *Job) Outputs() []string {
	if j.cfg.History {
		return append(perKind(j.cfg.familiesTopic), j.cfg.totalsTopic())
	}
	return perKind(j.cfg.familiesTopic)
}

func perKind(topic func(kind int) string) []string {
	topics := make([]string, len(kinds))
	for kind := range topics {
		topics[kind] = topic(kind)
	}
	return topics
}

func (j *Job) createInputs(ctx context.Context) error {
	configs := map[string]*string{"cleanup.policy": &j.cfg.CleanupPolicy}
	if err := j.create(ctx, j.cfg.Partitions, configs, j.cfg.childrenTopic()); err != nil {
		return err
	}
	return j.create(ctx, j.cfg.ParentPartitions, configs, perKind(j.cfg.parentsTopic)...)
}

// CreateOutputs creates the output topics as weir would, for a program that does
// not create its own.
func (j *Job) CreateOutputs(ctx context.Context) error {
	configs := map[string]*string{
		"cleanup.policy":    new("compact"),
		"max.message.bytes": new(strconv.Itoa(maxFamilyBytes)),
	}
	if j.cfg.History {
		configs["min.compaction.lag.ms"] = new(strconv.FormatInt(historyLife.Milliseconds(), 10))
	}
	return j.create(ctx, j.cfg.Partitions, configs, j.Outputs()...)
}

// create returns once every partition serves, so that a program started next
// finds the topics.
func (j *Job) create(ctx context.Context, partitions int, configs map[string]*string, topics ...string) error {
	created, err := j.admin.CreateTopics(ctx, int32(partitions), -1, configs, topics...)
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
	for {
		ends, err := listOffsets(ctx, j.admin.ListEndOffsets, topics)
		if err != nil || len(ends) == partitions*len(topics) {
			return err
		}
		if err := pause(ctx); err != nil {
			return err
		}
	}
}
