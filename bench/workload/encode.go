package workload

import (
	"context"
	"fmt"
	"strings"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weirstreams/weir/apps/parentchild/schemas"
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
	key, value  registered
}

type registered struct {
	id     int
	schema *avro.Schema
}

func newEncoder(ctx context.Context, registry *sr.Client, cfg Config) (*encoder, error) {
	newInput := func(topic string, partitions int, partitioner Partitioner, keySchema, valueFile string) (input, error) {
		in := input{topic: topic, partitions: partitions, partitioner: partitioners[partitioner].ForTopic(topic)}
		valueSchema, err := schemas.FS.ReadFile(valueFile)
		if err != nil {
			return in, err
		}
		if in.key, err = register(ctx, registry, topic+"-key", keySchema); err != nil {
			return in, err
		}
		in.value, err = register(ctx, registry, topic+"-value", string(valueSchema))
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
	if err != nil {
		return nil, fmt.Errorf("%w; check that a Schema Registry runs at %s", err, cfg.RegistryURL)
	}
	return &e, nil
}

func register(ctx context.Context, registry *sr.Client, subject, text string) (registered, error) {
	id, err := registry.RegisterSchema(ctx, subject, sr.Schema{Schema: text}, -1, -1)
	if err != nil {
		return registered{}, fmt.Errorf("registering subject %q: %w", subject, err)
	}
	schema, err := avro.Parse(text)
	return registered{id, schema}, err
}

// Evolve registers a new version of the child's schema, which differs only in a
// property, and writes the children under its id from now on. A program has to
// ask the registry before it can read them.
func (j *Job) Evolve(ctx context.Context) error {
	text, err := schemas.FS.ReadFile("child.avsc")
	if err != nil {
		return err
	}
	in := &j.encoder.children
	revised := strings.Replace(string(text), "{", fmt.Sprintf(`{"follows": %d,`, in.value.id), 1)
	value, err := register(ctx, j.output.decoder.registry, in.topic+"-value", revised)
	if err == nil {
		in.value = value
	}
	return err
}

func (e *encoder) record(ev event) (*kgo.Record, error) {
	if ev.isParent {
		parent := e.spec.parentOf(ev.id, ev.row)
		return newRecord(&e.parents[e.spec.kindOf(ev.id)], parent.ParentID, &parent, ev.row.exists)
	}
	child := childOf(ev.id, ev.row)
	return newRecord(&e.children, child.ChildID, &child, ev.row.exists)
}

func newRecord[V Child | Family](in *input, key string, value *V, exists bool) (*kgo.Record, error) {
	record := &kgo.Record{Topic: in.topic}
	var err error
	record.Key, err = frame(in.key, &key, 24)
	if err == nil && exists {
		record.Value, err = frame(in.value, value, 80)
	}
	if err != nil {
		return nil, fmt.Errorf("encoding %q for topic %q: %w", key, in.topic, err)
	}
	record.Partition = int32(in.partitioner.Partition(record, in.partitions))
	return record, nil
}

func frame[V string | Child | Family](as registered, value *V, sizeHint int) ([]byte, error) {
	header, err := new(sr.ConfluentHeader).AppendEncode(make([]byte, 0, sizeHint), as.id, nil)
	if err != nil {
		return nil, err
	}
	return as.schema.AppendEncode(header, value)
}
