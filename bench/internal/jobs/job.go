package jobs

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weirstreams/weir/bench/internal/jobs/schemas"
	"github.com/weirstreams/weir/bench/internal/kafkaio"
)

// Job is one job on one cluster. Its methods are for one goroutine at a time.
type Job struct {
	cfg    Config
	client *kgo.Client
	admin  *kadm.Client

	events []event
	loaded int
	clicks framing[click]
	users  framing[user]

	judge  judge
	output *kafkaio.Tail
}

// New generates the input, creates its topics and registers their schemas. It
// loads nothing yet.
func New(ctx context.Context, cfg Config) (*Job, error) {
	cfg, err := cfg.withDefaults()
	if err != nil {
		return nil, err
	}
	registry, err := sr.NewClient(sr.URLs(cfg.RegistryURL))
	if err != nil {
		return nil, fmt.Errorf("registry %q: %w", cfg.RegistryURL, err)
	}
	j := &Job{cfg: cfg, events: generate(cfg.Spec, time.Now())}
	if j.clicks, err = register[click](ctx, registry, j.clicksTopic(), schemas.Click); err != nil {
		return nil, err
	}
	if cfg.Spec.Kind.Counts() {
		j.judge = newCountJudge()
	} else {
		j.judge = newVisitJudge(registry)
		if j.users, err = register[user](ctx, registry, j.usersTopic(), schemas.User); err != nil {
			return nil, err
		}
	}

	if j.client, err = kafkaio.Connect(cfg.Brokers, kgo.RecordPartitioner(kgo.StickyKeyPartitioner(nil))); err != nil { // murmur2, as in Java
		return nil, err
	}
	j.admin, j.output = kadm.NewClient(j.client), kafkaio.NewTail(j.client, j.judge.see)
	if err := j.create(ctx, "delete", j.Inputs()); err != nil {
		j.Close()
		return nil, err
	}
	return j, nil
}

// Close releases the Job's connections. The topics stay.
func (j *Job) Close() { j.client.Close() }
