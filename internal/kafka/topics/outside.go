package topics

import (
	"context"
	"fmt"

	"github.com/weirstreams/weir/internal/task"
)

// Destination describes a topic that was chosen for a record.
func (k *Keeper) Destination(ctx context.Context, topic string) (to task.Destination, err error) {
	if k.roles[topic].internal() {
		return to, task.OwnTopic(topic)
	}
	if err := k.options.Plan.CheckRoute(topic); err != nil {
		return to, err
	}
	if limit, ok := k.Limits[topic]; ok {
		return task.Destination{Partitions: k.Partitions[topic], Limit: limit, Rules: k.Rules[topic]}, nil
	}
	found, err := k.describe(ctx, []string{topic}, func(string) bool { return true })
	if err != nil {
		return to, err
	}
	if found[topic].Partitions == 0 {
		return to, fmt.Errorf("topic %q does not exist, and Route creates none; create it and start again, or have the function refuse the record", topic)
	}
	settings, err := k.configs(ctx, topic)
	return task.Destination{Partitions: found[topic].Partitions, Limit: settings[topic].MaxBatchBytes(), Rules: rulesIn(settings[topic])}, err
}
