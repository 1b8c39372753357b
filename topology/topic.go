package topology

import (
	"time"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/serde"
)

// A Topic is a Kafka topic's name and the types of its records.
type Topic[K, V any] plan.Opaque[plan.Topic[K, V]]

// NewTopic describes a topic. It does not create it.
func NewTopic[K, V any](name string, keys serde.Serde[K], values serde.Serde[V], opts ...TopicOption) Topic[K, V] {
	settings := topicSettings{partitioner: task.Murmur2}
	for _, opt := range opts {
		if opt.apply != nil {
			opt.apply(&settings)
		}
	}
	settings.partitioner = placedWithoutWindow(settings.partitioner, keys)
	return Topic[K, V](plan.Hide(plan.Topic[K, V]{Name: name, Keys: keys, Values: values, Partitioner: settings.partitioner, Time: settings.time}))
}

// Name returns the topic's name.
func (t Topic[K, V]) Name() string { return plan.Opaque[plan.Topic[K, V]](t).Reveal().Name }

// A TopicOption is a setting for NewTopic.
type TopicOption struct{ apply func(*topicSettings) }

type topicSettings struct {
	partitioner task.Partitioner
	time        any
}

// TimeFrom has weir take the event time of each record that it reads from f, and
// not from Kafka's timestamp. That time orders a task's inputs, moves the watermarks
// and is carried to the outputs. F sees null keys and values too, and the zero
// Time keeps the timestamp.
//
// An error, or a time outside the years 1970 to 9999, is the record's failure, to
// which the policy for a user's error applies.
func TimeFrom[K, V any](f func(Record[K, V]) (time.Time, error)) TopicOption {
	var extract operator.Extractor[K, V]
	if f != nil {
		extract = func(m *operator.Message[K, V]) (time.Time, error) {
			return f(Record[K, V]{
				Key: m.Key, Value: m.Value, NullKey: m.NullKey, NullValue: m.NullValue,
				Time: time.UnixMilli(m.Time), Headers: task.ConvertHeaders[Header](m.Headers),
			})
		}
	}
	return TopicOption{func(s *topicSettings) { s.time = extract }}
}

// PartitionedBy says how the topic's records are placed: by weir if it writes
// the topic, and by its producer if it must be co-partitioned. The default is
// [Murmur2].
func PartitionedBy(p Partitioner) TopicOption {
	return TopicOption{func(s *topicSettings) { s.partitioner = p.partitioner }}
}

// A Partitioner chooses a record's partition from its key.
type Partitioner struct{ partitioner task.Partitioner }

// NewPartitioner returns a partitioner that calls place with the key's bytes, as
// they are in Kafka, and the number of partitions. Partitioners with the same
// name are taken to be the same.
func NewPartitioner(name string, place func(key []byte, partitions int32) int32) Partitioner {
	return Partitioner{task.Partitioner{Name: name, Place: place}}
}

// Murmur2 is the default of the Java client, of Kafka Streams and of franz-go.
func Murmur2() Partitioner { return Partitioner{task.Murmur2} }

// CRC32 is the default of librdkafka and the clients built on it.
func CRC32() Partitioner { return Partitioner{task.CRC32} }

// FNV1a is the default of sarama.
func FNV1a() Partitioner { return Partitioner{task.FNV1a} }
