package topics

import (
	"context"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/weirstreams/weir/streams/internal/replay"
	"github.com/weirstreams/weir/streams/internal/retry"
)

// Audit checks that no topic has been replaced or has lost what the app would
// need, and repairs the settings of the internal ones. It is safe for concurrent
// use.
func (k *Keeper) Audit(ctx context.Context) error {
	found, _, err := k.describe(ctx, k.inManifest)
	if err != nil {
		return err
	}
	if err := k.checkIdentities(found, true); err != nil {
		return err
	}
	if err := k.repair(ctx); err != nil {
		return err
	}

	// Compaction leaves the start of a log at 0. Only deleting moves it.
	starts, err := Offsets(k.admin.ListStartOffsets(ctx, k.named(func(r role) bool { return r >= changelog })...))
	starts.Each(func(start kadm.ListedOffset) {
		if start.Offset > 0 {
			err = fmt.Errorf("%w: the first %d records of %s %q partition %d were deleted, by retention or by hand\n%s",
				replay.ErrDataLoss, start.Offset, k.roles[start.Topic], start.Topic, start.Partition, startOver)
		}
	})
	return err
}

func (k *Keeper) repair(ctx context.Context) error {
	internal := k.named(role.internal)
	settings, err := k.settingsOf(ctx, internal)
	for i := 0; err == nil && i < len(internal); i++ {
		err = k.repairTopic(ctx, internal[i], settings[internal[i]])
	}
	return err
}

func (k *Keeper) repairTopic(ctx context.Context, topic string, has map[string]string) error {
	needs := k.roles[topic].corrections(has)
	if len(needs) == 0 {
		return nil
	}
	wrong := map[string]string{}
	var changes []kadm.AlterConfig
	for name, value := range needs {
		wrong[name] = has[name]
		changes = append(changes, kadm.AlterConfig{Op: kadm.SetConfig, Name: name, Value: &value})
	}
	had, now := strings.Join(pairs(wrong), ","), strings.Join(pairs(needs), ",")

	responses, err := k.admin.AlterTopicConfigs(ctx, changes, topic)
	if err == nil && len(responses) > 0 {
		err = responses[0].Err
	}
	if err != nil {
		return retry.Kafka(fmt.Errorf("topic %q has %s, which can lose records, and the app cannot alter it (%w). Run:\n  kafka-configs.sh --bootstrap-server %s --alter --topic %s --add-config %s",
			topic, had, err, k.options.Broker, topic, now))
	}
	k.options.Log.Warn("repaired topic settings that would lose records", "topic", topic, "had", had, "now", now)
	return nil
}
