package workload

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/apps/parentchild/schemas"
	"github.com/weirstreams/weir/bench/internal/kafkaio"
)

const (
	plainString = `"string"`
	javaString  = `{"type":"string","avro.java.string":"String"}`
)

// encoder turns events into placed Kafka records.
type encoder struct {
	spec     Spec
	children input
	parents  [len(kinds)]input
}

// input is how one topic is written.
type input struct {
	topic       string
	partitions  int
	partitioner kgo.TopicPartitioner
	key, value  kafkaio.Schema
}

func newEncoder(ctx context.Context, registry *kafkaio.Registry, cfg Config) (*encoder, error) {
	newInput := func(topic string, partitions int, partitioner Partitioner, keySchema, valueFile string) (input, error) {
		in := input{topic: topic, partitions: partitions, partitioner: partitioners[partitioner].ForTopic(topic)}
		valueSchema, err := schemas.FS.ReadFile(valueFile)
		if err != nil {
			return in, err
		}
		if in.key, err = registry.Register(ctx, topic+"-key", keySchema); err != nil {
			return in, err
		}
		in.value, err = registry.Register(ctx, topic+"-value", string(valueSchema))
		return in, err
	}
	parentKey := plainString
	if cfg.JavaParentKeys {
		parentKey = javaString
	}

	e := encoder{spec: cfg.Spec}
	var err error
	e.children, err = newInput(cfg.childrenTopic(), cfg.Partitions, Murmur2, plainString, "child.avsc")
	for kind := 0; kind < len(kinds) && err == nil; kind++ {
		e.parents[kind], err = newInput(cfg.parentsTopic(kind), cfg.ParentPartitions, cfg.ParentPartitioner,
			parentKey, "parent-"+kinds[kind]+".avsc")
	}
	return &e, err
}

func (e *encoder) record(ev event) (*kgo.Record, error) {
	if ev.isParent {
		parent := parentOf(&e.spec, ev.id, ev.row)
		return newRecord(&e.parents[e.spec.kindOf(ev.id)], parent.ParentID, &parent, ev.row.exists)
	}
	child := childOf(ev.id, ev.row)
	return newRecord(&e.children, child.ChildID, &child, ev.row.exists)
}

func newRecord[V Child | Family](in *input, key string, value *V, exists bool) (*kgo.Record, error) {
	record := &kgo.Record{Topic: in.topic}
	var err error
	record.Key, err = kafkaio.Encode(in.key, &key, 24)
	if err == nil && exists {
		record.Value, err = kafkaio.Encode(in.value, value, 80)
	}
	if err != nil {
		return nil, fmt.Errorf("encoding %q for topic %q: %w", key, in.topic, err)
	}
	record.Partition = int32(in.partitioner.Partition(record, in.partitions))
	return record, nil
}
