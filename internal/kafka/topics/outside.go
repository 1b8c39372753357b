package topics

import (
	"context"
	"fmt"
	"strconv"

	"github.com/weirstreams/weir/internal/kafka/acl"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/internal/task"
)

// limitIn returns a topic's max.message.bytes.
func limitIn(settings map[string]string) int {
	limit, err := strconv.Atoi(settings[maxMessageBytes])
	if err != nil {
		return 1 << 20 // a broker that does not say has Kafka's default, or near it
	}
	return limit
}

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
	found, _, err := k.describeThese(ctx, []string{topic}, func(string) bool { return true })
	if err != nil {
		return to, err
	}
	if found[topic].partitions == 0 {
		return to, fmt.Errorf("topic %q does not exist, and Route creates none; create it and start again, or have the function refuse the record", topic)
	}
	settings, err := k.settingsOf(ctx, []string{topic})
	return task.Destination{Partitions: found[topic].partitions, Limit: limitIn(settings[topic]), Rules: rulesIn(settings[topic])}, err
}

// GlobalLog describes the topic of a global table, and warns if it may lose rows.
func (k *Keeper) GlobalLog(ctx context.Context, topic string) (log task.GlobalLog, err error) {
	starts, err := Offsets(k.admin.ListStartOffsets(ctx, topic))
	if err != nil {
		return log, err
	}
	ends, err := Offsets(k.admin.ListEndOffsets(ctx, topic))
	if err != nil {
		return log, err
	}
	log.ID = fmt.Sprintf("%s/%x", k.Cluster, k.IDs[topic])
	for partition := range k.Partitions[topic] {
		log.Starts, log.Ends = append(log.Starts, starts[topic][partition].Offset), append(log.Ends, ends[topic][partition].Offset)
	}

	settings, err := k.settingsOf(ctx, []string{topic})
	if retry.Transient(err) {
		return log, err
	}
	if err != nil {
		k.options.Log.Warn("a global table's copy cannot be trusted once it is behind, as the topic's delete.retention.ms is not known", "topic", topic,
			"cause", acl.Explain(err, k.options.Broker))
		return log, nil
	}
	if policy := settings[topic][cleanupPolicy]; policy != "compact" {
		k.options.Log.Warn("a global table's topic is not just compacted, so retention will delete rows that still hold", "topic", topic, "policy", policy)
	}
	log.Tombstones, log.Tiered = TombstoneLife(settings[topic]), Tiered(settings[topic])
	return log, nil
}
