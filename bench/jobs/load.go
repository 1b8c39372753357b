package jobs

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const progressEvery = 8192

// Len returns the number of input records.
func (j *Job) Len() int { return len(j.events) }

// Loaded returns how many of them are in Kafka.
func (j *Job) Loaded() int { return j.loaded }

// LoadAll writes the rest of the input.
func (j *Job) LoadAll(ctx context.Context) error { return j.Load(ctx, j.Len()) }

// Load writes the next n records, or as many as are left, and returns once the
// broker has them. Verify compares with what is loaded so far. After an error it
// is unknown what was written, and the Job is of no further use.
func (j *Job) Load(ctx context.Context, n int) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	acknowledged := func(record *kgo.Record, err error) {
		if err != nil {
			fail(fmt.Errorf("loading topic %q: %w", record.Topic, err))
		}
	}
	end := j.loaded + min(n, j.Len()-j.loaded)
	for j.loaded < end && ctx.Err() == nil {
		record, err := j.record(j.loaded)
		if err != nil {
			return err
		}
		j.client.Produce(ctx, record, acknowledged)
		j.judge.expect(j.events[j.loaded])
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

func (j *Job) record(index int) (record *kgo.Record, err error) {
	ev := j.events[index]
	record = &kgo.Record{Key: []byte(userID(ev.user)), Timestamp: time.UnixMilli(ev.time)}
	if ev.isRow {
		record.Topic = j.usersTopic()
		record.Value, err = j.users.encode(userOf(ev))
	} else {
		record.Topic = j.clicksTopic()
		record.Value, err = j.clicks.encode(clickOf(index))
	}
	return record, err
}
