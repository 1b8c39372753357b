package topics

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/weirstreams/weir/internal/kafka/acl"
	"github.com/weirstreams/weir/internal/kafka/meta"
	"github.com/weirstreams/weir/internal/kafka/retry"
)

// A fault is the settings of an internal topic that should be others.
type fault struct {
	topic      string
	has, needs map[string]string
	safe       bool // the app can run on them as they are
}

func newFault(topic string, settings, needs map[string]string, safe bool) fault {
	f := fault{topic: topic, has: map[string]string{}, needs: needs, safe: safe}
	for name := range maps.Keys(needs) {
		f.has[name] = settings[name]
	}
	return f
}

func (f fault) String() string {
	return fmt.Sprintf("topic %q has %s, which can lose records", f.topic, list(f.has))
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
	settings, err := k.settingsOf(ctx, topics)
	if err != nil {
		return nil, err
	}
	for _, topic := range topics {
		has := settings[topic]
		needs, life := k.roles[topic].corrections(has), TombstoneLife(has)
		if len(needs) > 0 {
			faults = append(faults, newFault(topic, has, needs, false))
		}
		if k.roles[topic] != changelog || life >= meta.TombstoneLife {
			k.declined.Delete(topic)
			life = meta.TombstoneLife
		} else {
			err = k.openHorizon(ctx, topic, life, open)
			if life >= meta.LeastTombstoneLife {
				faults = append(faults, newFault(topic, has, map[string]string{deleteRetention: longTombstones}, true))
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
			return retry.Kafka(fmt.Errorf("%s, and the app cannot alter it (%w). Run:%s", f, err, k.commands(nil, unsafe[i:])))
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
	before, _ := k.declined.Swap(f.topic, f.has[deleteRetention])
	if before == f.has[deleteRetention] {
		return
	}
	if !k.options.HandsOff {
		err := k.fix(ctx, f)
		if err == nil {
			return
		}
		if retry.Transient(retry.Kafka(err)) {
			k.declined.Delete(f.topic)
			return
		}
	}
	k.options.Log.Info("a changelog keeps deletions for less than a week; a copy of its store that is older than that will be rebuilt",
		"topic", f.topic, "for", TombstoneLife(f.has))
}

func (k *Keeper) fix(ctx context.Context, f fault) error {
	var changes []kadm.AlterConfig
	for name, value := range f.needs {
		changes = append(changes, kadm.AlterConfig{Op: kadm.SetConfig, Name: name, Value: &value})
	}
	responses, err := k.admin.AlterTopicConfigs(ctx, changes, f.topic)
	if err == nil && len(responses) > 0 {
		err = responses[0].Err
	}
	if err != nil {
		return acl.Denied(err, acl.Topic(f.topic, acl.AlterConfigs))
	}
	k.options.Log.Warn("repaired topic settings that would lose records", "topic", f.topic, "had", list(f.has), "now", list(f.needs))
	k.options.Repaired(f.topic)
	return nil
}
