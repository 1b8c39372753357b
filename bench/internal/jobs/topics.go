package jobs

import (
	"context"

	"github.com/weirstreams/weir/bench/internal/kafkaio"
)

func (j *Job) clicksTopic() string { return j.cfg.Prefix + "clicks" }
func (j *Job) usersTopic() string  { return j.cfg.Prefix + "users" }

func (j *Job) outputTopic() string {
	if j.cfg.Spec.Kind.Counts() {
		return j.cfg.Prefix + "counts"
	}
	return j.cfg.Prefix + "visits"
}

// Inputs returns the names of the input topics, the clicks first.
func (j *Job) Inputs() []string {
	if j.cfg.Spec.Kind.Counts() {
		return []string{j.clicksTopic()}
	}
	return []string{j.clicksTopic(), j.usersTopic()}
}

// Outputs returns the names of the topics that Verify reads.
func (j *Job) Outputs() []string { return []string{j.outputTopic()} }

// CreateOutputs creates the output topic with the policy that weir would give it,
// for a program that does not create its own.
func (j *Job) CreateOutputs(ctx context.Context) error {
	if j.cfg.Spec.Kind.Counts() {
		return j.create(ctx, "compact", j.Outputs())
	}
	return j.create(ctx, "delete", j.Outputs())
}

func (j *Job) create(ctx context.Context, policy string, topics []string) error {
	// The answers depend on the records' own times, however old those are.
	configs := map[string]*string{"cleanup.policy": &policy, "retention.ms": new("-1"), "message.timestamp.type": new("CreateTime")}
	return kafkaio.Create(ctx, j.client, j.cfg.Partitions, configs, topics...)
}
