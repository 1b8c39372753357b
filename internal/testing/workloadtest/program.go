package workloadtest

import (
	"context"
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/linkedin/goavro/v2"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
)

// Fields is a record as goavro holds it.
type Fields = map[string]any

// Family is one output record, open to tampering until it is written.
type Family struct {
	Topic    string
	Key      []byte
	Parent   Fields
	Children []Fields

	schemaID int
}

// Program joins the topics under one prefix.
type Program struct {
	// Producer is transactional, and honours Record.Partition.
	Producer *kgo.Client

	brokers  []string
	prefix   string
	registry *sr.Client
	codecs   map[int]*goavro.Codec
	consumed kadm.Offsets
}

// New connects a Program.
func New(brokers []string, registryURL, prefix string) (*Program, error) {
	registry, err := sr.NewClient(sr.URLs(registryURL))
	if err != nil {
		return nil, err
	}
	producer, err := kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.TransactionalID(prefix+"program"),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(10*time.Millisecond))
	if err != nil {
		return nil, err
	}
	return &Program{Producer: producer, brokers: brokers, prefix: prefix, registry: registry, codecs: map[int]*goavro.Codec{}}, nil
}

// Close disconnects.
func (p *Program) Close() { p.Producer.Close() }

// Input returns every input record, each partition's in order.
func (p *Program) Input(ctx context.Context) ([]*kgo.Record, error) {
	topics := []string{p.prefix + "children", p.prefix + "parents-a", p.prefix + "parents-b", p.prefix + "parents-c"}
	consumer, err := kgo.NewClient(kgo.SeedBrokers(p.brokers...), kgo.ConsumeTopics(topics...), kgo.FetchMaxWait(100*time.Millisecond))
	if err != nil {
		return nil, err
	}
	defer consumer.Close()
	ends, err := kadm.NewClient(consumer).ListEndOffsets(ctx, topics...)
	if err := errors.Join(err, ends.Error()); err != nil {
		return nil, err
	}
	p.consumed = ends.Offsets()
	total := 0
	ends.Each(func(end kadm.ListedOffset) { total += int(end.Offset) })
	var records []*kgo.Record
	for len(records) < total {
		fetches := consumer.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return nil, err
		}
		records = append(records, fetches.Records()...)
	}
	return records, nil
}

// Decode returns the value of an input record, or nil for a tombstone.
func (p *Program) Decode(ctx context.Context, record *kgo.Record) (Fields, error) {
	if record.Value == nil {
		return nil, nil
	}
	id := schemaID(record)
	if p.codecs[id] == nil {
		schema, err := p.registry.SchemaByID(ctx, id)
		if err != nil {
			return nil, err
		}
		if p.codecs[id], err = goavro.NewCodec(schema.Schema); err != nil {
			return nil, err
		}
	}
	native, _, err := p.codecs[id].NativeFromBinary(record.Value[5:])
	if err != nil {
		return nil, err
	}
	return native.(Fields), nil
}

func schemaID(record *kgo.Record) int { return int(binary.BigEndian.Uint32(record.Value[1:])) }

// Join returns the right families for the input so far, in order of parent id.
func (p *Program) Join(ctx context.Context) ([]*Family, error) {
	input, err := p.Input(ctx)
	if err != nil {
		return nil, err
	}
	latest := map[string]*kgo.Record{}
	for _, record := range input {
		latest[record.Topic+string(record.Key)] = record
	}
	families, children := map[string]*Family{}, map[string][]Fields{}
	for _, record := range latest {
		fields, err := p.Decode(ctx, record)
		if err != nil {
			return nil, err
		}
		switch id := fields["parentId"].(type) {
		case string: // a parent's own id
			topic := p.prefix + "families" + strings.TrimPrefix(record.Topic, p.prefix+"parents")
			families[id] = &Family{Topic: topic, Key: record.Key, Parent: fields, schemaID: schemaID(record)}
		case Fields: // a child's union
			parent := id["string"].(string)
			children[parent] = append(children[parent], fields)
		}
	}
	var joined []*Family
	for _, id := range slices.Sorted(maps.Keys(families)) {
		families[id].Children = children[id]
		slices.SortFunc(families[id].Children, func(a, b Fields) int {
			return strings.Compare(a["childId"].(string), b["childId"].(string))
		})
		joined = append(joined, families[id])
	}
	return joined, nil
}

// Encode returns a record for each family. All go to partition 0.
func (p *Program) Encode(families ...*Family) ([]*kgo.Record, error) {
	var records []*kgo.Record
	for _, family := range families {
		fields := maps.Clone(family.Parent)
		fields["children"] = family.Children
		header := binary.BigEndian.AppendUint32([]byte{0}, uint32(family.schemaID))
		value, err := p.codecs[family.schemaID].BinaryFromNative(header, fields)
		if err != nil {
			return nil, err
		}
		records = append(records, &kgo.Record{Topic: family.Topic, Key: family.Key, Value: value})
	}
	return records, nil
}

// Begin opens a transaction and writes the records in it.
func (p *Program) Begin(ctx context.Context, records ...*kgo.Record) error {
	if err := p.Producer.BeginTransaction(); err != nil {
		return err
	}
	return p.Producer.ProduceSync(ctx, records...).FirstErr()
}

// Write commits the families in one transaction.
func (p *Program) Write(ctx context.Context, families ...*Family) error {
	records, err := p.Encode(families...)
	if err != nil {
		return err
	}
	if err := p.Begin(ctx, records...); err != nil {
		return err
	}
	return p.Producer.EndTransaction(ctx, kgo.TryCommit)
}

// CommitOffsets records in group that the input of the last Join is processed.
func (p *Program) CommitOffsets(ctx context.Context, group string) error {
	return kadm.NewClient(p.Producer).CommitAllOffsets(ctx, group, p.consumed)
}
