package admin

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
)

const (
	sampledPartitions = 32
	sampledRecords    = 200 // at each end of a partition
)

// A sampler fetches records within the bounds of one app's audit.
type sampler struct {
	conn       *conn
	maxBytes   int64
	maxTime    time.Duration
	spentBytes int64
	spentTime  time.Duration
}

func firstFew(partitions []int32) []int32 {
	return partitions[:min(len(partitions), sampledPartitions)]
}

func (s *sampler) fetch(ctx context.Context, topic string, partition int32, offset int64) ([]*kgo.Record, error) {
	if s.spentBytes >= s.maxBytes {
		return nil, fmt.Errorf("sampling has reached its limit of %s; raise it", count(s.maxBytes, "byte"))
	}
	ctx, cancel := context.WithTimeout(ctx, s.maxTime-s.spentTime)
	defer cancel()
	began := time.Now()
	records, size, err := s.conn.fetch(ctx, topic, partition, offset)
	s.spentBytes, s.spentTime = s.spentBytes+int64(size), s.spentTime+time.Since(began)
	switch {
	case errors.Is(err, kerr.OffsetOutOfRange): // purged just now
		return nil, nil
	case ctx.Err() != nil:
		return nil, fmt.Errorf("sampling has reached its limit of %v; raise it", s.maxTime)
	}
	return records, err
}

// sampleKeys reads the newest records of a topic's partitions, and of a compacted topic
// the oldest too, as those are rows that still hold.
func sampleKeys(ctx context.Context, a *audit, topic string) (keySample, error) {
	sample := keySample{topic: topic, partitions: int32(a.partitions(topic))}
	starts, err := a.list(ctx, kafka.LogStart, topic)
	if err != nil {
		return sample, err
	}
	ends, err := a.list(ctx, kafka.HighWatermark, topic)
	if err != nil {
		return sample, err
	}
	s, err := a.readSettings(ctx, topic)
	if err != nil {
		a.app.assume("Only the newest records of topic %q matter; whether it is compacted is not known, as %v.", topic, err)
	}
	seen := map[placedKey]bool{}
	for _, partition := range firstFew(sortedKeys(ends)) {
		from := []int64{max(starts[partition], ends[partition]-sampledRecords)}
		if s.Compacts() && from[0] > starts[partition] {
			from = append(from, starts[partition])
		}
		for _, offset := range from {
			if offset >= ends[partition] {
				continue
			}
			records, err := a.sampler.fetch(ctx, topic, partition, offset)
			if err != nil {
				return sample, err
			}
			for _, record := range records[:min(len(records), sampledRecords)] {
				if key := (placedKey{string(record.Key), partition}); record.Key != nil && !record.Attrs.IsControl() && !seen[key] {
					seen[key], sample.keys = true, append(sample.keys, key)
				}
			}
		}
	}
	return sample, nil
}
