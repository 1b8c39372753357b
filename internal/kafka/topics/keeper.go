package topics

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/meta"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
)

// Options say whose topics to keep, and how to create them.
type Options struct {
	AppID             string
	Plan              *plan.Plan
	Defaults          kafka.TopicConfig // for internal topics
	ReplicationFactor int16             // -1 for the broker's
	CreateOutputs     bool
	HandsOff          bool // create and alter nothing

	TransactionalID string // the instance's

	Client        *kgo.Client // whose partitioner is manual
	ClientOptions []kgo.Opt
	Broker        string // for the commands in error messages
	Log           *slog.Logger
	Repaired      func(topic string)

	// RequireWatermarks, if set, fails while a release without watermarks runs. It is
	// called before anything is written, and told whether it has ever passed for the app.
	RequireWatermarks func(ctx context.Context, upgraded bool) error
}

// A Keeper looks after the topics of one running app. Its exported fields do
// not change.
type Keeper struct {
	Partitions map[string]int32
	Limits     map[string]int             // max.message.bytes of the topics that the app writes
	Rules      map[string]task.TopicRules // of the same
	IDs        map[string][16]byte
	Cluster    string

	inventory *inventory
	manifest  *manifestStore
	repairer  *repairer
}

// Audit checks that no topic has been replaced or has lost what it must hold, and
// repairs the settings of the internal ones. It is safe for concurrent use.
func (k *Keeper) Audit(ctx context.Context) error {
	found, err := k.inventory.describe(ctx, k.inventory.all(), k.manifest.has)
	if err != nil {
		return err
	}
	if err := k.manifest.checkIdentities(found, true); err != nil {
		return err
	}
	if err := k.repairer.repair(ctx); err != nil {
		return err
	}
	return k.manifest.checkStarts(ctx)
}

// Internal reports whether a topic is one that only the app uses.
func (k *Keeper) Internal(topic string) bool { return k.inventory.roles[topic].internal() }

// Adopt has the next audit close the horizons that other instances left open.
func (k *Keeper) Adopt(contents meta.Contents) { k.manifest.gaps.adopt(contents.Horizons) }

// Snapshot writes contents that were read committed to the meta topic, if a snapshot is due.
func (k *Keeper) Snapshot(ctx context.Context, contents meta.Contents) {
	record := contents.Snapshot(k.manifest.reader.Topic)
	if record == nil {
		return
	}
	if err := writeMeta(ctx, k.inventory.Client, record); err != nil && ctx.Err() == nil {
		k.inventory.Log.Warn("could not write a snapshot of the checkpoints, so starts will read more", "topic", k.manifest.reader.Topic, "cause", err)
	}
}

// Destination describes a topic that was chosen for a record.
func (k *Keeper) Destination(ctx context.Context, topic string) (to task.Destination, err error) {
	if k.inventory.roles[topic].internal() {
		return to, plan.OwnTopic(topic)
	}
	if err := k.inventory.Plan.CheckRoute(topic); err != nil {
		return to, err
	}
	if limit, ok := k.Limits[topic]; ok {
		return task.Destination{Partitions: k.Partitions[topic], Limit: limit, Rules: k.Rules[topic]}, nil
	}
	found, err := k.inventory.describe(ctx, []string{topic}, func(string) bool { return true })
	if err != nil {
		return to, err
	}
	if found[topic].Partitions == 0 {
		return to, fmt.Errorf("topic %q does not exist, and Route creates none; create it and start again, or have the function refuse the record", topic)
	}
	settings, err := k.inventory.configs(ctx, topic)
	return task.Destination{Partitions: found[topic].Partitions, Limit: settings[topic].MaxBatchBytes(), Rules: rulesIn(settings[topic])}, err
}
