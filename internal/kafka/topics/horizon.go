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

// A gapLog writes horizons, and has those that this instance knows to be open.
type gapLog struct {
	options *Options

	mu   sync.Mutex
	open map[string]meta.Horizon
}

func (g *gapLog) adopt(horizons map[string]meta.Horizon) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.open == nil {
		g.open = map[string]meta.Horizon{}
	}
	maps.Copy(g.open, horizons)
	maps.DeleteFunc(g.open, func(_ string, h meta.Horizon) bool { return !h.Open() })
}

func (g *gapLog) all() []meta.Horizon {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Collect(maps.Values(g.open))
}

// openHorizon records that a changelog may be losing tombstones.
func (g *gapLog) openHorizon(ctx context.Context, topic string, life time.Duration, open []meta.Horizon) error {
	if slices.ContainsFunc(open, func(h meta.Horizon) bool { return h.Changelog == topic && h.Life == life }) {
		return nil
	}
	return g.writeHorizon(ctx, meta.Horizon{ID: rand.Text(), Changelog: topic, Life: life})
}

// closeHorizons records how far a changelog had come when its tombstones were found to have a longer life.
// The cleaner dooms a tombstone at its first visit, by the setting of that time,
// so any that is in the log by now may still go early.
func (g *gapLog) closeHorizons(ctx context.Context, topic string, life time.Duration, open []meta.Horizon) error {
	for _, h := range open {
		if h.Changelog != topic || h.Life >= life {
			continue
		}
		ends, err := kafka.ListOffsets(ctx, g.options.Client, kafka.HighWatermark, topic)
		if err != nil {
			return err
		}
		// The last record is a marker, or part of a transaction that the cleaner
		// cannot have touched, so a store that lacks only that one is sound.
		h.Offsets = map[int32]int64{}
		for partition, end := range ends[topic] {
			h.Offsets[partition] = max(0, end-1)
		}
		if err := g.writeHorizon(ctx, h); err != nil {
			return err
		}
		g.options.Log.Warn("a changelog may have lost deletions; copies of its store that are behind will be rebuilt", "topic", topic)
	}
	return nil
}

func (g *gapLog) writeHorizon(ctx context.Context, h meta.Horizon) error {
	topic := meta.Topic(g.options.AppID)
	if err := writeMeta(ctx, g.options.Client, h.Record(topic)); err != nil {
		return retry.Kafka(fmt.Errorf("cannot record in topic %q that changelog %q kept its tombstones too briefly: %w", topic, h.Changelog, err))
	}
	g.adopt(map[string]meta.Horizon{h.ID: h})
	return nil
}
