package topics

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/meta"
	"github.com/weirstreams/weir/internal/kafka/retry"
)

// A misconfig is the settings of an internal topic that should be others.
type misconfig struct {
	topic      string
	has, needs kafka.TopicConfig
	safe       bool // the app can run on them as they are
}

func newMisconfig(topic string, settings, needs kafka.TopicConfig, safe bool) misconfig {
	f := misconfig{topic: topic, has: kafka.TopicConfig{}, needs: needs, safe: safe}
	for name := range maps.Keys(needs) {
		f.has[name] = settings[name]
	}
	return f
}

func (f misconfig) String() string {
	return fmt.Sprintf("topic %q has %s, which can lose records", f.topic, f.has.String())
}

func unsafeOf(misconfigs []misconfig) []misconfig {
	return slices.DeleteFunc(slices.Clone(misconfigs), func(f misconfig) bool { return f.safe })
}

// A repairer keeps the settings of the internal topics safe.
type repairer struct {
	*inventory
	manifest *manifestStore
	declined sync.Map // by changelog, the delete.retention.ms that it has tried to raise
}

// inspect finds the faults of some internal topics. Once it has returned, the
// retention gaps account for them, and they may be fixed.
func (r *repairer) inspect(ctx context.Context, topics []string) (misconfigs []misconfig, err error) {
	if len(topics) == 0 {
		return nil, nil
	}
	open := r.manifest.gaps.all() // first, as only settings read after a retention gap was opened can close it
	settings, err := r.configs(ctx, topics...)
	if err != nil {
		return nil, err
	}
	for _, topic := range topics {
		has := settings[topic]
		needs, retention := r.roles[topic].corrections(has), has.TombstoneRetention()
		if len(needs) > 0 {
			misconfigs = append(misconfigs, newMisconfig(topic, has, needs, false))
		}
		if r.roles[topic] != changelog || retention >= meta.TombstoneRetention {
			r.declined.Delete(topic)
			retention = meta.TombstoneRetention
		} else {
			if r.manifest.has(topic) { // or no store holds anything of it
				err = r.manifest.gaps.begin(ctx, topic, retention, open)
			}
			if retention >= meta.MinTombstoneRetention {
				misconfigs = append(misconfigs, newMisconfig(topic, has, kafka.TopicConfig{kafka.DeleteRetention: longRetention}, true))
			}
		}
		if err == nil {
			err = r.manifest.gaps.end(ctx, topic, retention, open)
		}
		if err != nil {
			return nil, err
		}
	}
	return misconfigs, nil
}

func (r *repairer) repair(ctx context.Context) error {
	misconfigs, err := r.inspect(ctx, r.named(role.internal))
	if err != nil {
		return err
	}
	unsafe := unsafeOf(misconfigs)
	if len(unsafe) > 0 && r.ReadOnly {
		return r.readOnlyError(nil, nil, unsafe)
	}
	for i, f := range unsafe {
		if err := r.fix(ctx, f); err != nil {
			return fmt.Errorf("%s, and the app cannot alter it (%w). Run:%s", f, err, r.commands(nil, nil, unsafe[i:]))
		}
	}
	for _, f := range misconfigs {
		if f.safe {
			r.raiseRetention(ctx, f)
		}
	}
	return nil
}

// raiseRetention asks once for each value that it finds, as some clusters refuse
// the setting, and others accept and ignore it.
func (r *repairer) raiseRetention(ctx context.Context, f misconfig) {
	before, _ := r.declined.Swap(f.topic, f.has[kafka.DeleteRetention])
	if before == f.has[kafka.DeleteRetention] {
		return
	}
	if !r.ReadOnly {
		err := r.fix(ctx, f)
		if err == nil {
			return
		}
		if retry.Transient(err) {
			r.declined.Delete(f.topic)
			return
		}
	}
	r.Log.Info("a changelog keeps deletions for less than a week; a copy of its store that is older than that will be rebuilt",
		"topic", f.topic, "for", f.has.TombstoneRetention())
}

func (r *repairer) fix(ctx context.Context, f misconfig) error {
	if err := kafka.AlterConfig(ctx, r.Client, f.topic, f.needs); err != nil {
		return err
	}
	r.Log.Warn("repaired topic settings that would lose records", "topic", f.topic, "had", f.has.String(), "now", f.needs.String())
	r.Repaired(f.topic)
	return nil
}
