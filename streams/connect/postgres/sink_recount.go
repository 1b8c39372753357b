package postgres

import (
	"context"
	"maps"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/streams/connect/postgres/internal/diff"
)

// A recount counts the topic's keys, once after a start, and holds that against the table's rows.
// The feed knows that no tombstone has expired unread only by delete.retention.ms, which may
// have been lower while the sink was down. The count is exact only while nothing is written.
type recount struct {
	admin *kgo.Client
	done  bool
	ends  map[int32]int64 // at the last look
	next  time.Time
}

func (r *recount) try(ctx context.Context, s *sinkSession) error {
	if r.done || time.Now().Before(r.next) {
		return nil
	}
	began := time.Now()
	defer func() { r.next = time.Now().Add(50 * time.Since(began)) }()
	count, err := s.target.Count(ctx)
	if err != nil || len(count.Next) == 0 {
		return err
	}
	start, end, err := kafka.ListExtent(ctx, r.admin, s.topic, kafka.HighWatermark)
	quiet := maps.Equal(end, r.ends) && maps.Equal(end, count.Next)
	r.ends = end
	if err != nil || !quiet {
		return err
	}
	for _, offset := range start {
		r.done = r.done || offset > 0 // the table rightly keeps rows that retention has taken from the topic
	}
	if r.done {
		return nil
	}
	keys, err := countKeys(ctx, s.link.Options(), kafka.Range{Topic: s.topic, From: maps.Clone(start), End: end})
	if err != nil {
		return err
	}
	startAfter, endAfter, err := kafka.ListExtent(ctx, r.admin, s.topic, kafka.HighWatermark)
	if err != nil || !maps.Equal(start, startAfter) || !maps.Equal(end, endAfter) {
		return err
	}
	if count.Rows > keys {
		err = s.target.Repair(ctx, "it has more rows than the topic has keys, as when a tombstone has expired unread")
	}
	r.done = err == nil
	return err
}

// countKeys counts those whose last record in a partition has a value.
func countKeys(ctx context.Context, options []kgo.Opt, all kafka.Range) (keys int64, err error) {
	d := newDiff(all)
	defer d.Close()
	err = addTopic(ctx, d, options, all, func(r *kgo.Record) (diff.Digest, error) {
		if r.Value == nil {
			return diff.Tombstone, nil
		}
		return diff.Unknown, nil
	})
	if err != nil {
		return 0, err
	}
	_, err = d.Compare(ctx, func(int32, []byte) error {
		keys++
		return nil
	})
	return keys, err
}
