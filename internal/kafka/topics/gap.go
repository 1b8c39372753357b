package topics

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/meta"
	"github.com/weirstreams/weir/internal/kafka/retry"
)

// A gapLog writes retention gaps, and has those that this instance knows to be open.
type gapLog struct {
	options *Options

	mu   sync.Mutex
	open map[string]meta.RetentionGap
}

func (g *gapLog) adopt(gaps map[string]meta.RetentionGap) {
	g.mu.Lock()
	defer g.mu.Unlock()
	maps.Copy(g.open, gaps)
	maps.DeleteFunc(g.open, func(_ string, gap meta.RetentionGap) bool { return !gap.Open() })
}

func (g *gapLog) all() []meta.RetentionGap {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Collect(maps.Values(g.open))
}

// begin records that a changelog may be losing tombstones.
func (g *gapLog) begin(ctx context.Context, topic string, retention time.Duration, open []meta.RetentionGap) error {
	if slices.ContainsFunc(open, func(gap meta.RetentionGap) bool { return gap.Changelog == topic && gap.Retention == retention }) {
		return nil
	}
	return g.write(ctx, meta.RetentionGap{ID: rand.Text(), Changelog: topic, Retention: retention})
}

// end records how far a changelog had come when its tombstones were found to have a longer retention.
// The cleaner sets a tombstone's time of deletion at its first pass, by the setting of that time,
// so any that is in the log by now may still go early.
func (g *gapLog) end(ctx context.Context, topic string, retention time.Duration, open []meta.RetentionGap) error {
	for _, gap := range open {
		if gap.Changelog != topic || gap.Retention >= retention {
			continue
		}
		ends, err := kafka.ListOffsets(ctx, g.options.Client, kafka.HighWatermark, topic)
		if err != nil {
			return err
		}
		// The last record is a marker, or part of a transaction that the cleaner
		// cannot have touched, so a store that lacks only that one is sound.
		gap.Offsets = map[int32]int64{}
		for partition, end := range ends[topic] {
			gap.Offsets[partition] = max(0, end-1)
		}
		if err := g.write(ctx, gap); err != nil {
			return err
		}
		g.options.Log.Warn("a changelog may have lost deletions; copies of its store that are behind will be rebuilt", "topic", topic)
	}
	return nil
}

func (g *gapLog) write(ctx context.Context, gap meta.RetentionGap) error {
	topic := meta.Topic(g.options.AppID)
	if err := writeMeta(ctx, g.options.Client, gap.Record(topic)); err != nil {
		return retry.Kafka(fmt.Errorf("cannot record in topic %q that changelog %q kept its tombstones too briefly: %w", topic, gap.Changelog, err))
	}
	g.adopt(map[string]meta.RetentionGap{gap.ID: gap})
	return nil
}
