package workload

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
)

const progressEvery = 8192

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
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	acknowledged := func(record *kgo.Record, err error) {
		if err != nil {
			fail(fmt.Errorf("loading topic %q: %w", record.Topic, err))
		}
	}
	end := j.loaded + min(n, j.Len()-j.loaded)
	for j.loaded < end && ctx.Err() == nil {
		ev := j.events[j.loaded]
		record, err := encode(ev)
		if err != nil {
			return err
		}
		j.client.Produce(ctx, record, acknowledged)
		j.want.apply(ev)
		if j.history != nil {
			j.history.expect(ev)
		}
		if j.loaded++; j.loaded%progressEvery == 0 && j.loaded < end {
			j.cfg.Progress(j.loaded, j.Len())
		}
	}
	// Flush fails only by its context, whose cause says more.
	if j.client.Flush(ctx) != nil || ctx.Err() != nil {
		return context.Cause(ctx)
	}
	j.cfg.Progress(j.loaded, j.Len())
	return nil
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
