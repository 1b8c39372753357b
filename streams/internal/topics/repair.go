package topics

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/weirstreams/weir/streams/internal/acl"
	"github.com/weirstreams/weir/streams/internal/retry"
)

// A fault is the settings of an internal topic that can lose records.
type fault struct {
	topic      string
	has, needs map[string]string
}

func (f fault) String() string {
	return fmt.Sprintf("topic %q has %s, which can lose records", f.topic, list(f.has))
}

// inspect finds the faults of some internal topics. Once it has returned, the
// horizons account for them, and they may be mended.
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
		f := fault{topic: topic, has: map[string]string{}, needs: k.roles[topic].corrections(settings[topic])}
		for name := range f.needs {
			f.has[name] = settings[topic][name]
		}
		if len(f.needs) > 0 {
			faults = append(faults, f)
		}
		if _, brief := f.needs[deleteRetention]; brief {
			err = k.openHorizon(ctx, topic, open)
		} else {
			err = k.closeHorizons(ctx, topic, open)
		}
		if err != nil {
			return nil, err
		}
	}
	return faults, nil
}

func (k *Keeper) repair(ctx context.Context) error {
	faults, err := k.inspect(ctx, k.named(role.internal))
	if len(faults) > 0 && k.options.HandsOff {
		return k.handsOffError(nil, faults)
	}
	for i, f := range faults {
		if err := k.mend(ctx, f); err != nil {
			return retry.Kafka(fmt.Errorf("%s, and the app cannot alter it (%w). Run:%s", f, err, k.commands(nil, faults[i:])))
		}
		k.options.Log.Warn("repaired topic settings that would lose records", "topic", f.topic, "had", list(f.has), "now", list(f.needs))
		k.options.Repaired(f.topic)
	}
	return err
}

func (k *Keeper) mend(ctx context.Context, f fault) error {
	var changes []kadm.AlterConfig
	for name, value := range f.needs {
		changes = append(changes, kadm.AlterConfig{Op: kadm.SetConfig, Name: name, Value: &value})
	}
	responses, err := k.admin.AlterTopicConfigs(ctx, changes, f.topic)
	if err == nil && len(responses) > 0 {
		err = responses[0].Err
	}
	return acl.Denied(err, acl.Topic(f.topic, acl.AlterConfigs))
}
