package streamstest

import (
	"cmp"
	"fmt"

	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/topology"
)

// Hold keeps the topology from reading some partitions of a topic, or all if none
// is given, until [Driver.Release]. Commits go on without their records, so a test
// can choose the order in which partitions are read. A held partition is stalled and not
// idle: it holds back event time, and the joins that need its rows.
//
// The name is that of a topic, or of a step that has a repartition topic. The next
// Commit reports one that is neither.
func (d *Driver) Hold(name string, partitions ...int32) { d.hold(name, partitions, true) }

// Release undoes [Driver.Hold]. The records are processed at the next Commit.
func (d *Driver) Release(name string, partitions ...int32) { d.hold(name, partitions, false) }

func (d *Driver) hold(name string, partitions []int32, held bool) {
	topic := name
	if moved := plan.RepartitionTopic(appID, name); d.partitions[name] == 0 && d.partitions[moved] > 0 {
		topic = moved
	} else if !d.accepts(name) {
		return
	}
	count := d.partitions[topic]
	if len(partitions) == 0 {
		for partition := range count {
			d.held[task.TopicPartition{Topic: topic, Partition: partition}] = held
		}
	}
	for _, partition := range partitions {
		if partition < 0 || partition >= count {
			d.unsent = cmp.Or(d.unsent, fmt.Errorf("streamstest: topic %q has no partition %d; it has %d", topic, partition, count))
		}
		d.held[task.TopicPartition{Topic: topic, Partition: partition}] = held
	}
}

// PartitionOf returns the partition of an input topic in which [Send] puts a key.
// The next Commit reports a failure to tell.
func PartitionOf[K, V any](d *Driver, topic topology.Topic[K, V], key K) int32 {
	t, err := bound(topic)
	var written []byte
	if err == nil {
		written, err = t.Keys.Append([]byte{}, key)
	}
	if !d.accepts(t.Name) || err != nil {
		d.unsent = cmp.Or(d.unsent, err)
		return 0
	}
	return t.Partitioner.Place(written, d.partitions[t.Name])
}
