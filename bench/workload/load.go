package workload

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/bench/internal/kafkaio"
)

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
	return kafkaio.Load(ctx, j.client, j.loaded, j.loaded+min(n, j.Len()-j.loaded), func(i int) (*kgo.Record, error) {
		ev := j.events[i]
		j.want.apply(ev)
		if j.history != nil {
			j.history.expect(ev)
		}
		j.loaded++
		return encode(ev)
	}, func(next int) { j.cfg.Progress(next, j.Len()) })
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
