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

// doubts are the horizons that this instance knows to be open.
type doubts struct {
	mu   sync.Mutex
	open map[string]meta.Horizon
}

func (d *doubts) adopt(horizons map[string]meta.Horizon) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.open == nil {
		d.open = map[string]meta.Horizon{}
	}
	maps.Copy(d.open, horizons)
	maps.DeleteFunc(d.open, func(_ string, h meta.Horizon) bool { return !h.Open() })
}

func (d *doubts) all() []meta.Horizon {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Collect(maps.Values(d.open))
}

// Adopt has the next audit close the horizons that other instances left open.
func (k *Keeper) Adopt(contents meta.Contents) { k.doubts.adopt(contents.Horizons) }

// openHorizon records that a changelog may be losing tombstones.
func (k *Keeper) openHorizon(ctx context.Context, topic string, life time.Duration, open []meta.Horizon) error {
	// No store holds anything of a changelog that the manifest does not know.
	if !k.inManifest(topic) || slices.ContainsFunc(open, func(h meta.Horizon) bool { return h.Changelog == topic && h.Life == life }) {
		return nil
	}
	return k.writeHorizon(ctx, meta.Horizon{ID: rand.Text(), Changelog: topic, Life: life})
}

// closeHorizons records how far a changelog had come when its tombstones were found to have a longer life.
// The cleaner dooms a tombstone at its first visit, by the setting of that time,
// so any that is in the log by now may still go early.
func (k *Keeper) closeHorizons(ctx context.Context, topic string, life time.Duration, open []meta.Horizon) error {
	for _, h := range open {
		if h.Changelog != topic || h.Life >= life {
			continue
		}
		ends, err := kafka.ListOffsets(ctx, k.options.Client, kafka.HighWatermark, topic)
		if err != nil {
			return err
		}
		// The last record is a marker, or part of a transaction that the cleaner
		// cannot have touched, so a store that lacks only that one is sound.
		h.Offsets = map[int32]int64{}
		for partition, end := range ends[topic] {
			h.Offsets[partition] = max(0, end-1)
		}
		if err := k.writeHorizon(ctx, h); err != nil {
			return err
		}
		k.options.Log.Warn("a changelog may have lost deletions; copies of its store that are behind will be rebuilt", "topic", topic)
	}
	return nil
}

func (k *Keeper) writeHorizon(ctx context.Context, h meta.Horizon) error {
	if err := k.writeMeta(ctx, h.Record(k.meta.Topic)); err != nil {
		return retry.Kafka(fmt.Errorf("cannot record in topic %q that changelog %q kept its tombstones too briefly: %w", k.meta.Topic, h.Changelog, err))
	}
	k.doubts.adopt(map[string]meta.Horizon{h.ID: h})
	return nil
}
