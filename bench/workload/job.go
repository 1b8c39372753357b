package workload

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/apps/parentchild/schemas"
	"github.com/weirstreams/weir/bench/internal/kafkaio"
)

// Job is one workload on one cluster. Its methods are for one goroutine at a time.
type Job struct {
	cfg      Config
	client   *kafkaio.Client
	registry *kafkaio.Registry

	events  []event
	loaded  int
	encoder *encoder
	probed  map[int32]bool // parents that belong to a Prober
	checker *checker
}

// New generates the workload, creates the input topics and registers their
// schemas. It loads nothing yet.
func New(ctx context.Context, cfg Config) (*Job, error) {
	cfg, err := cfg.withDefaults()
	if err != nil {
		return nil, err
	}
	registry, err := kafkaio.NewRegistry(cfg.RegistryURL)
	if err != nil {
		return nil, err
	}
	j := &Job{cfg: cfg, registry: registry, events: generate(cfg.Spec), checker: newChecker(cfg, registry), probed: map[int32]bool{}}
	if j.encoder, err = newEncoder(ctx, registry, cfg); err != nil {
		return nil, err
	}
	j.client, err = kafkaio.Connect(cfg.Brokers, j.checker.add, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.RecordDeliveryTimeout(2*time.Minute))
	if err != nil {
		return nil, err
	}
	if err := j.createInputs(ctx); err != nil {
		j.Close()
		return nil, err
	}
	return j, nil
}

// Close releases the Job's connections. The topics stay.
func (j *Job) Close() { j.client.Close() }

const (
	maxFamilyBytes = 8 << 20
	historyLife    = 7 * 24 * time.Hour
)

// Inputs returns the names of the input topics, the children first.
func (j *Job) Inputs() []string {
	return append([]string{j.cfg.childrenTopic()}, perKind(j.cfg.parentsTopic)...)
}

// Outputs returns the names of the topics that Check reads.
func (j *Job) Outputs() []string {
	if j.cfg.hasTotals() {
		return append(perKind(j.cfg.familiesTopic), j.cfg.totalsTopic())
	}
	return perKind(j.cfg.familiesTopic)
}

func (j *Job) createInputs(ctx context.Context) error {
	configs := map[string]*string{"cleanup.policy": &j.cfg.CleanupPolicy}
	if err := j.client.Create(ctx, j.cfg.Partitions, configs, j.cfg.childrenTopic()); err != nil {
		return err
	}
	return j.client.Create(ctx, j.cfg.ParentPartitions, configs, perKind(j.cfg.parentsTopic)...)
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
	return j.client.Create(ctx, j.cfg.Partitions, configs, j.Outputs()...)
}

// Len returns the number of input records in the workload.
func (j *Job) Len() int { return len(j.events) }

// Loaded returns how many of them are in Kafka.
func (j *Job) Loaded() int { return j.loaded }

// LoadAll writes the rest of the input.
func (j *Job) LoadAll(ctx context.Context) error { return j.Load(ctx, j.Len()) }

// Load writes the next n records, or as many as are left, and returns once the
// broker has them. Checks compare with what is loaded so far. After an error it
// is unknown what was written, and the Job is of no further use.
func (j *Job) Load(ctx context.Context, n int) error { return j.load(ctx, n, j.encoder.record) }

func (j *Job) load(ctx context.Context, n int, encode func(event) (*kgo.Record, error)) error {
	const progressEvery = 8192
	err := j.client.Load(ctx, min(n, j.Len()-j.loaded), func(i int) (*kgo.Record, error) {
		if i > 0 && j.loaded%progressEvery == 0 {
			j.cfg.Progress(j.loaded, j.Len())
		}
		ev := j.events[j.loaded]
		j.checker.expect(ev)
		j.loaded++
		return encode(ev)
	})
	if err == nil {
		j.cfg.Progress(j.loaded, j.Len())
	}
	return err
}

// RecordsPerParent counts, by parent id, the loaded child records that name that
// parent. A running count over the children must end at exactly this, which shows
// what the families cannot: that no record was applied twice.
func (j *Job) RecordsPerParent() map[string]int64 {
	counts := make(map[string]int64)
	for _, ev := range j.events[:j.loaded] {
		if !ev.isParent && ev.row.inFamily() {
			counts[parentID(ev.row.parent)]++
		}
	}
	return counts
}

// Evolve registers a new version of the child's schema, which differs only in a
// property, and writes the children under its id from now on. A program has to
// ask the registry before it can read them.
func (j *Job) Evolve(ctx context.Context) error {
	text, err := schemas.FS.ReadFile("child.avsc")
	if err != nil {
		return err
	}
	in := &j.encoder.children
	revised := strings.Replace(string(text), "{", fmt.Sprintf(`{"follows": %d,`, in.value.ID), 1)
	value, err := j.registry.Register(ctx, in.topic+"-value", revised)
	if err == nil {
		in.value = value
	}
	return err
}

// GrowChildren raises the children's topic to a count of partitions, and places the
// children over all of them from now on, as a producer does that has seen the new count.
func (j *Job) GrowChildren(ctx context.Context, partitions int) error {
	in := &j.encoder.children
	if err := j.client.Grow(ctx, partitions, in.topic); err != nil {
		return err
	}
	in.partitions = partitions
	return nil
}
