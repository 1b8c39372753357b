package workload

import (
	"context"
	"strconv"
	"time"

	"github.com/weirstreams/weir/bench/internal/kafkaio"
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
	if err := kafkaio.Create(ctx, j.client, j.cfg.Partitions, configs, j.cfg.childrenTopic()); err != nil {
		return err
	}
	return kafkaio.Create(ctx, j.client, j.cfg.ParentPartitions, configs, perKind(j.cfg.parentsTopic)...)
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
	return kafkaio.Create(ctx, j.client, j.cfg.Partitions, configs, j.Outputs()...)
}
