package jobs

import (
	"context"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/bench/internal/kafkaio"
)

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
	return kafkaio.Load(ctx, j.client, j.loaded, j.loaded+min(n, j.Len()-j.loaded), func(i int) (*kgo.Record, error) {
		j.judge.expect(j.events[i])
		j.loaded++
		return j.record(i)
	}, func(next int) { j.cfg.Progress(next, j.Len()) })
}

func (j *Job) record(index int) (record *kgo.Record, err error) {
	ev := j.events[index]
	record = &kgo.Record{Key: j.key(index), Timestamp: time.UnixMilli(ev.time)}
	if ev.isRow {
		record.Topic = j.usersTopic()
		record.Value, err = j.users.encode(userOf(ev))
	} else {
		record.Topic = j.clicksTopic()
		record.Value, err = j.clicks.encode(clickOf(index))
	}
	return record, err
}

// sessionsPerUser is enough to put a user's clicks in most partitions.
const sessionsPerUser = 100

func (j *Job) key(index int) []byte {
	ev, kind := j.events[index], j.cfg.Spec.Kind
	key := []byte(userID(ev.user))
	switch {
	case ev.isRow && kind == RegroupedJoin:
		return append(key, "/profile"...)
	case !ev.isRow && kind.rekeyed():
		return strconv.AppendInt(append(key, '/'), int64(index%sessionsPerUser), 10)
	}
	return key
}
