package streamstest

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/topology"
)

// A topicLog holds a topic's committed records.
type topicLog struct {
	partitions [][]task.Record
	all        []task.Record   // in the order of writing
	starts     map[int32]int64 // below which the records have expired
	read       int             // how many of those Read has returned
}

func (d *Driver) topic(name string) *topicLog {
	if d.topics[name] == nil || len(d.topics[name].partitions) == 0 {
		d.topics[name] = &topicLog{partitions: make([][]task.Record, d.partitions[name])}
	}
	return d.topics[name]
}

// readable returns a partition's records from an offset on, unless it is held.
func (d *Driver) readable(topic string, partition int32, from int64) []task.Record {
	if partition >= d.partitions[topic] || d.held[task.TopicPartition{Topic: topic, Partition: partition}] {
		return nil
	}
	return d.topic(topic).partitions[partition][from:]
}

// inputs lists the user's topics that the topology reads.
func (d *Driver) inputs() []string { return inputsOf(d.plan) }

func inputsOf(p *plan.Plan) []string {
	topics := p.InputTopics()
	for _, g := range p.Globals {
		topics = append(topics, g.Topic)
	}
	return topics
}

// describe knows the topics that the topology names, and those that Config does.
func (d *Driver) describe(topic string) (task.Destination, error) {
	if err := d.plan.CheckRoute(topic); err != nil {
		return task.Destination{}, err
	}
	if d.partitions[topic] == 0 {
		return task.Destination{}, fmt.Errorf("topic %q does not exist; list it in Config.TopicPartitions", topic)
	}
	return task.Destination{Partitions: d.partitions[topic], Limit: d.config.MaxMessageBytes[topic]}, nil
}

func (l *topicLog) add(r task.Record) {
	r.Offset = int64(len(l.partitions[r.Partition]))
	l.partitions[r.Partition], l.all = append(l.partitions[r.Partition], r), append(l.all, r)
}

func bound[K, V any](topic topology.Topic[K, V]) (plan.Topic[K, V], error) {
	t := plan.Opaque[plan.Topic[K, V]](topic).Reveal()
	if t.Keys == nil || t.Values == nil || t.Partitioner.Place == nil {
		return t, fmt.Errorf("streamstest: topic %q has a nil serde or partitioner; pass the Topic that the topology uses", t.Name)
	}
	t.Keys, t.Values = operator.Bind(t.Keys, serde.Binding{Topic: t.Name, Key: true}), operator.Bind(t.Values, serde.Binding{Topic: t.Name})
	return t, nil
}

// Send adds a record to an input topic, a millisecond after the last one sent.
// It is processed at the next Commit, which also reports a failure to send it.
func Send[K, V any](d *Driver, topic topology.Topic[K, V], key K, value V) {
	SendRecord(d, topic, topology.Record[K, V]{Key: key, Value: value})
}

// Delete is Send with a null value.
func Delete[K, V any](d *Driver, topic topology.Topic[K, V], key K) {
	SendRecord(d, topic, topology.Record[K, V]{Key: key, NullValue: true})
}

// SendRecord is Send for a whole record. It is placed by the topic's
// partitioner, or in partition 0 if it has no key.
func SendRecord[K, V any](d *Driver, topic topology.Topic[K, V], record topology.Record[K, V]) {
	t, err := bound(topic)
	if !d.accepts(t.Name) || err != nil {
		d.unsent = cmp.Or(d.unsent, err)
		return
	}
	r := task.Record{Time: d.clock + 1, Headers: task.ConvertHeaders[task.Header](record.Headers)}
	if !record.Time.IsZero() {
		r.Time = record.Time.UnixMilli()
	}
	if !record.NullKey {
		if r.Key, err = t.Keys.Append([]byte{}, record.Key); err == nil {
			r.Partition = t.Partitioner.Place(r.Key, d.partitions[t.Name])
		}
	}
	if !record.NullValue && err == nil {
		r.Value, err = t.Values.Append([]byte{}, record.Value)
	}
	if err != nil {
		d.unsent = fmt.Errorf("streamstest: cannot encode a record for topic %q: %w", t.Name, err)
		return
	}
	d.send(t.Name, r)
}

// SendBytes is Send for a record as another producer wrote it. A nil key or
// value is null.
func (d *Driver) SendBytes(topic string, partition int32, key, value []byte) {
	if d.accepts(topic) {
		d.send(topic, task.Record{Key: bytes.Clone(key), Value: bytes.Clone(value), Partition: partition, Time: d.clock + 1})
	}
}

func (d *Driver) accepts(topic string) bool {
	if d.unsent == nil && !slices.Contains(d.inputs(), topic) {
		d.unsent = fmt.Errorf("streamstest: the topology does not read topic %q; it reads %q", topic, d.inputs())
	}
	return d.unsent == nil
}

func (d *Driver) send(topic string, r task.Record) {
	if n := d.partitions[topic]; r.Partition < 0 || r.Partition >= n {
		d.unsent = fmt.Errorf("streamstest: topic %q has no partition %d; it has %d", topic, r.Partition, n)
		return
	}
	d.clock, d.time.lastInput = max(d.clock, r.Time), d.wall
	d.topic(topic).add(r)
}

// Read returns the records committed to a topic since the last Read of it, in
// the order in which they were written.
func Read[K, V any](d *Driver, topic topology.Topic[K, V]) ([]topology.Record[K, V], error) {
	records, err := decodeFrom(d, topic, d.topic(topic.Name()).read)
	d.topic(topic.Name()).read += len(records)
	return records, err
}

// DeadLetters is Read for the dead letters. Their times mean nothing, as an app
// gives them the time of their commit.
func (d *Driver) DeadLetters() []topology.Record[[]byte, []byte] {
	if d.deadLetters == "" {
		return nil
	}
	letters, _ := Read(d, topology.NewTopic(d.deadLetters, serde.Bytes(), serde.Bytes())) // any bytes decode
	return letters
}

// Table returns a topic's latest value for each key that has not been deleted.
func Table[K comparable, V any](d *Driver, topic topology.Topic[K, V]) (map[K]V, error) {
	records, err := decodeFrom(d, topic, 0)
	table := map[K]V{}
	for _, r := range records {
		switch {
		case r.NullKey:
		case r.NullValue:
			delete(table, r.Key)
		default:
			table[r.Key] = r.Value
		}
	}
	return table, err
}

func decodeFrom[K, V any](d *Driver, topic topology.Topic[K, V], from int) (records []topology.Record[K, V], err error) {
	t, err := bound(topic)
	if err != nil {
		return nil, err
	}
	if d.partitions[t.Name] == 0 {
		return nil, fmt.Errorf("streamstest: the topology neither reads nor writes topic %q", t.Name)
	}
	for _, r := range d.topic(t.Name).all[from:] {
		record := topology.Record[K, V]{
			NullKey: r.Key == nil, NullValue: r.Value == nil,
			Time: time.UnixMilli(r.Time), Headers: task.ConvertHeaders[topology.Header](r.Headers),
		}
		var keyErr, valueErr error
		if r.Key != nil {
			record.Key, keyErr = t.Keys.Decode(r.Key)
		}
		if r.Value != nil {
			record.Value, valueErr = t.Values.Decode(r.Value)
		}
		if err := cmp.Or(keyErr, valueErr); err != nil {
			return nil, fmt.Errorf("streamstest: cannot decode topic %q partition %d offset %d: %w", t.Name, r.Partition, r.Offset, err)
		}
		records = append(records, record)
	}
	return records, nil
}

// Hold keeps the topology from reading some partitions of a topic, or all if none
// is given, until [Driver.Release]. Commits go on without their records, so a test
// can choose the order in which partitions are read. A held partition is stalled and not
// idle: it holds back event time, and the streams that look up its table.
//
// The name is that of a topic, or of a step that has a repartition topic. The next
// Commit reports one that is neither.
func (d *Driver) Hold(name string, partitions ...int32) { d.hold(name, partitions, true) }

// Release undoes [Driver.Hold]. The records are processed at the next Commit.
func (d *Driver) Release(name string, partitions ...int32) { d.hold(name, partitions, false) }

func (d *Driver) hold(name string, partitions []int32, held bool) {
	topic := name
	if moved := d.manifest.Repartition(appID, name); d.partitions[name] == 0 && moved != "" {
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
