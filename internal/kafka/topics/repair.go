package topics

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/meta"
	"github.com/weirstreams/weir/internal/kafka/retry"
)

// A fault is the settings of an internal topic that should be others.
type fault struct {
	topic      string
	has, needs kafka.TopicConfig
	safe       bool // the app can run on them as they are
}

func newFault(topic string, settings, needs kafka.TopicConfig, safe bool) fault {
	f := fault{topic: topic, has: kafka.TopicConfig{}, needs: needs, safe: safe}
	for name := range maps.Keys(needs) {
		f.has[name] = settings[name]
	}
	return f
}

func (f fault) String() string {
	return fmt.Sprintf("topic %q has %s, which can lose records", f.topic, f.has.String())
}

func unsafeOf(faults []fault) []fault {
	return slices.DeleteFunc(slices.Clone(faults), func(f fault) bool { return f.safe })
}

// inspect finds the faults of some internal topics. Once it has returned, the
// horizons account for them, and they may be fixed.
func (k *Keeper) inspect(ctx context.Context, topics []string) (faults []fault, err error) {
	if len(topics) == 0 {
		return nil, nil
	}
	open := k.doubts.all() // first, as only settings read after a horizon was opened can close it
	settings, err := k.configs(ctx, topics...)
	if err != nil {
		return nil, err
	}
	for _, topic := range topics {
		has := settings[topic]
		needs, life := k.roles[topic].corrections(has), has.TombstoneRetention()
		if len(needs) > 0 {
			faults = append(faults, newFault(topic, has, needs, false))
		}
		if k.roles[topic] != changelog || life >= meta.TombstoneLife {
			k.declined.Delete(topic)
			life = meta.TombstoneLife
		} else {
			err = k.openHorizon(ctx, topic, life, open)
			if life >= meta.LeastTombstoneLife {
				faults = append(faults, newFault(topic, has, kafka.TopicConfig{kafka.DeleteRetention: longTombstones}, true))
			}
		}
		if err == nil {
			err = k.closeHorizons(ctx, topic, life, open)
		}
		if err != nil {
			return nil, err
		}
	}
	return faults, nil
}

func (k *Keeper) repair(ctx context.Context) error {
	faults, err := k.inspect(ctx, k.named(role.internal))
	if err != nil {
		return err
	}
	unsafe := unsafeOf(faults)
	if len(unsafe) > 0 && k.options.HandsOff {
		return k.handsOffError(nil, unsafe)
	}
	for i, f := range unsafe {
		if err := k.fix(ctx, f); err != nil {
			return fmt.Errorf("%s, and the app cannot alter it (%w). Run:%s", f, err, k.commands(nil, unsafe[i:]))
		}
	}
	for _, f := range faults {
		if f.safe {
			k.lengthenTombstones(ctx, f)
		}
	}
	return nil
}

// lengthenTombstones asks once for each value that it finds, as some clusters refuse
// the setting, and others accept and ignore it.
func (k *Keeper) lengthenTombstones(ctx context.Context, f fault) {
	before, _ := k.declined.Swap(f.topic, f.has[kafka.DeleteRetention])
	if before == f.has[kafka.DeleteRetention] {
		return
	}
	if !k.options.HandsOff {
		err := k.fix(ctx, f)
		if err == nil {
			return
		}
		if retry.Transient(err) {
			k.declined.Delete(f.topic)
			return
		}
	}
	k.options.Log.Info("a changelog keeps deletions for less than a week; a copy of its store that is older than that will be rebuilt",
		"topic", f.topic, "for", f.has.TombstoneRetention())
}

func (k *Keeper) fix(ctx context.Context, f fault) error {
	if err := kafka.AlterConfig(ctx, k.options.Client, f.topic, f.needs); err != nil {
		return err
	}
	k.options.Log.Warn("repaired topic settings that would lose records", "topic", f.topic, "had", f.has.String(), "now", f.needs.String())
	k.options.Repaired(f.topic)
	return nil
}
