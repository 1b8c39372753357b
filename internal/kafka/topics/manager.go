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
	ReadOnly          bool // create and alter nothing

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

// A Manager looks after the topics of one running app. Its exported fields do
// not change.
type Manager struct {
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
func (m *Manager) Audit(ctx context.Context) error {
	found, err := m.inventory.describe(ctx, m.inventory.all(), m.manifest.has)
	if err != nil {
		return err
	}
	if err := m.manifest.checkIdentities(found, true); err != nil {
		return err
	}
	if err := m.repairer.repair(ctx); err != nil {
		return err
	}
	return m.manifest.checkStarts(ctx)
}

// Internal reports whether a topic is one that only the app uses.
func (m *Manager) Internal(topic string) bool { return m.inventory.roles[topic].internal() }

// AdoptGaps has the next audit close the retention gaps that other instances left open.
func (m *Manager) AdoptGaps(contents meta.Contents) { m.manifest.gaps.adopt(contents.RetentionGaps) }

// Snapshot writes contents that were read committed to the meta topic, if a snapshot is due.
func (m *Manager) Snapshot(ctx context.Context, contents meta.Contents) {
	record := contents.Snapshot(m.manifest.reader.Topic)
	if record == nil {
		return
	}
	if err := writeMeta(ctx, m.inventory.Client, record); err != nil && ctx.Err() == nil {
		m.inventory.Log.Warn("could not write a snapshot of the checkpoints, so starts will read more", "topic", m.manifest.reader.Topic, "cause", err)
	}
}

// Destination describes a topic that was chosen for a record.
func (m *Manager) Destination(ctx context.Context, topic string) (to task.Destination, err error) {
	if m.inventory.roles[topic].internal() {
		return to, plan.OwnTopic(topic)
	}
	if err := m.inventory.Plan.CheckRoute(topic); err != nil {
		return to, err
	}
	if limit, ok := m.Limits[topic]; ok {
		return task.Destination{Partitions: m.Partitions[topic], Limit: limit, Rules: m.Rules[topic]}, nil
	}
	found, err := m.inventory.describe(ctx, []string{topic}, func(string) bool { return true })
	if err != nil {
		return to, err
	}
	if found[topic].Partitions == 0 {
		return to, fmt.Errorf("topic %q does not exist, and Route creates none; create it and start again, or have the function refuse the record", topic)
	}
	settings, err := m.inventory.configs(ctx, topic)
	return task.Destination{Partitions: found[topic].Partitions, Limit: settings[topic].MaxBatchBytes(), Rules: rulesIn(settings[topic])}, err
}
