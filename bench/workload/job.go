package workload

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weirstreams/weir/bench/internal/kafkaio"
)

// Job is one workload on one cluster. Its methods are for one goroutine at a time.
type Job struct {
	cfg    Config
	client *kgo.Client
	admin  *kadm.Client

	events  []event
	loaded  int
	encoder *encoder

	want   *batch
	output *output
	tail   *kafkaio.Tail // of the output topics

	history *history       // nil without Config.History
	probed  map[int32]bool // parents that belong to a Prober
}

// New generates the workload, creates the input topics and registers their
// schemas. It loads nothing yet.
func New(ctx context.Context, cfg Config) (*Job, error) {
	cfg, err := cfg.withDefaults()
	if err != nil {
		return nil, err
	}
	registry, err := sr.NewClient(sr.URLs(cfg.RegistryURL))
	if err != nil {
		return nil, fmt.Errorf("registry %q: %w", cfg.RegistryURL, err)
	}
	encoder, err := newEncoder(ctx, registry, cfg)
	if err != nil {
		return nil, err
	}
	client, err := kafkaio.Connect(cfg.Brokers, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.RecordDeliveryTimeout(2*time.Minute))
	if err != nil {
		return nil, err
	}
	j := &Job{
		cfg:     cfg,
		client:  client,
		admin:   kadm.NewClient(client),
		events:  generate(cfg.Spec),
		encoder: encoder,
		want:    newBatch(cfg.Spec),
		output:  newOutput(registry),
		probed:  map[int32]bool{},
	}
	j.tail = kafkaio.NewTail(client, j.add)
	if cfg.History {
		j.history = newHistory(cfg.Spec)
	}
	if err := j.createInputs(ctx); err != nil {
		j.Close()
		return nil, err
	}
	return j, nil
}

// Close releases the Job's connections. The topics stay.
func (j *Job) Close() { j.client.Close() }
