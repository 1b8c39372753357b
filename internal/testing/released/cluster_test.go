package released

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"
)

// A cluster is a broker and a registry in this process, which can be saved and loaded.
type cluster struct {
	t        *testing.T
	id       string
	broker   *kfake.Cluster
	aliases  aliases
	registry *srfake.Registry
	client   *kgo.Client
	admin    *kadm.Client
}

func newCluster(t *testing.T, id string) *cluster {
	t.Helper()
	c := &cluster{t: t, id: id, registry: srfake.New()}
	t.Cleanup(c.registry.Close)
	var err error
	c.broker, err = kfake.NewCluster(kfake.NumBrokers(1), kfake.ClusterID(id), kfake.ListenFn(c.aliases.listen),
		// Neither compaction nor retention runs, however old a fixture grows.
		kfake.BrokerConfigs(map[string]string{"log.cleaner.backoff.ms": strconv.FormatInt(time.Duration(math.MaxInt64).Milliseconds(), 10)}))
	check(t, err)
	t.Cleanup(c.broker.Close)
	c.client = c.connect()
	t.Cleanup(c.client.Close)
	c.admin = kadm.NewClient(c.client)
	return c
}

func (c *cluster) connect(opts ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(c.broker.ListenAddrs()...), kgo.MetadataMinAge(10*ms))...)
	check(c.t, err)
	return client
}

// load gives each record its old offset, by writing it in a transaction as before.
func load(t *testing.T, d *dump) *cluster {
	t.Helper()
	c := newCluster(t, d.cluster)
	for _, s := range d.schemas {
		c.registry.SeedSchema(s.subject, s.version, s.id, sr.Schema{Schema: s.text})
	}
	var group kadm.Offsets
	var logs []*unwritten
	for _, topic := range d.topics {
		check(t, c.broker.CreateTopic(topic.name, int32(len(topic.partitions)), nil))
		c.aliases.add(topic.id, c.broker.TopicInfo(topic.name).TopicID)
		for number, p := range topic.partitions {
			purged := slices.Repeat([]record{{kind: plain}}, int(p.start))
			logs = append(logs, &unwritten{topic.name, int32(number), slices.Concat(purged, p.records)})
			if p.committed >= 0 {
				group.Add(kadm.Offset{Topic: topic.name, Partition: int32(number), At: p.committed, LeaderEpoch: -1, Metadata: p.metadata})
			}
		}
	}
	c.writeLogs(logs)
	for _, topic := range d.topics {
		c.alter(topic.name, topic.settings) // only now, as they limit the size of a batch
		for number, p := range topic.partitions {
			check(t, c.broker.DeleteRecords(topic.name, int32(number), p.start))
		}
	}
	check(t, c.admin.CommitAllOffsets(t.Context(), appID, group))
	return c
}

// unwritten is the rest of a partition.
type unwritten struct {
	topic     string
	partition int32
	records   []record
}

// take returns the records of a kind that come next.
func (u *unwritten) take(k kind) (taken []*kgo.Record) {
	for ; len(u.records) > 0 && u.records[0].kind == k; u.records = u.records[1:] {
		r := u.records[0]
		taken = append(taken, &kgo.Record{Topic: u.topic, Partition: u.partition, Key: r.key, Value: r.value, Headers: r.headers, Timestamp: time.UnixMilli(r.time)})
	}
	return taken
}

func (c *cluster) writeLogs(logs []*unwritten) {
	manual := kgo.RecordPartitioner(kgo.ManualPartitioner())
	outside, inside := c.connect(manual), c.connect(manual, kgo.TransactionalID("loader"))
	defer outside.Close()
	defer inside.Close()
	takeAll := func(k kind) (all []*kgo.Record) {
		for _, log := range logs {
			all = append(all, log.take(k)...)
		}
		return all
	}
	for slices.ContainsFunc(logs, func(u *unwritten) bool { return len(u.records) > 0 }) {
		check(c.t, outside.ProduceSync(c.t.Context(), takeAll(plain)...).FirstErr())
		check(c.t, inside.BeginTransaction())
		check(c.t, inside.ProduceSync(c.t.Context(), takeAll(transactional)...).FirstErr())
		check(c.t, inside.EndTransaction(c.t.Context(), kgo.TryCommit))
		takeAll(marker)
	}
}

func (c *cluster) alter(topic string, settings map[string]string) {
	var changes []kadm.AlterConfig
	for name, value := range settings {
		changes = append(changes, kadm.AlterConfig{Name: name, Value: &value})
	}
	responses, err := c.admin.AlterTopicConfigs(c.t.Context(), changes, topic)
	check(c.t, err)
	check(c.t, responses[0].Err)
}

// save returns what the cluster holds. It leaves out the records of aborted transactions,
// so the offsets are right only if there was none.
func (c *cluster) save() *dump { return c.saveExcept(func(string) bool { return false }) }

// peek is save while the app runs, and may be purging its repartition topics.
func (c *cluster) peek() *dump { return c.saveExcept(isRepartition) }

func (c *cluster) saveExcept(skip func(topic string) bool) *dump {
	ctx := c.t.Context()
	d := &dump{cluster: c.id, schemas: c.schemas()}
	metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, c.client)
	check(c.t, err)
	group, err := c.admin.FetchOffsets(ctx, appID)
	check(c.t, err)
	for _, listed := range metadata.Topics {
		if skip(*listed.Topic) {
			continue
		}
		t := &topic{name: *listed.Topic, id: listed.TopicID, settings: c.settings(*listed.Topic)}
		for number := range int32(len(listed.Partitions)) {
			p := &partition{start: c.broker.PartitionInfo(t.name, number).LogStartOffset, committed: -1}
			if offset, ok := group.Lookup(t.name, number); ok {
				p.committed, p.metadata = offset.At, offset.Metadata
			}
			p.records, t.partitions = c.read(t, number, p.start), append(t.partitions, p)
		}
		d.topics = append(d.topics, t)
	}
	slices.SortFunc(d.topics, func(a, b *topic) int { return cmp.Compare(a.name, b.name) })
	return d
}

// read takes one fetch, which has room for all of a partition.
func (c *cluster) read(t *topic, number int32, start int64) (records []record) {
	const readCommitted = 1
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.Partition, partition.FetchOffset, partition.PartitionMaxBytes = number, start, math.MaxInt32
	request := kmsg.NewPtrFetchRequest()
	request.IsolationLevel = readCommitted
	request.Topics = []kmsg.FetchRequestTopic{{Topic: t.name, TopicID: t.id, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
	response, err := request.RequestWith(c.t.Context(), c.client)
	check(c.t, err)
	options := kgo.ProcessFetchPartitionOpts{Offset: start, IsolationLevel: kgo.ReadCommitted(), KeepControlRecords: true}
	fetched, _ := kgo.ProcessFetchPartition(options, &response.Topics[0].Partitions[0], kgo.DefaultDecompressor(), nil)
	check(c.t, fetched.Err)
	for _, r := range fetched.Records {
		switch {
		case r.Attrs.IsControl():
			records = append(records, record{kind: marker})
		case r.Attrs.IsTransactional():
			records = append(records, record{transactional, r.Timestamp.UnixMilli(), r.Key, r.Value, r.Headers})
		default:
			records = append(records, record{plain, r.Timestamp.UnixMilli(), r.Key, r.Value, r.Headers})
		}
	}
	return records
}

// settings returns those that are the topic's own.
func (c *cluster) settings(topic string) map[string]string {
	described, err := c.admin.DescribeTopicConfigs(c.t.Context(), topic)
	check(c.t, err)
	check(c.t, described[0].Err)
	settings := map[string]string{}
	for _, setting := range described[0].Configs {
		if setting.Source == kmsg.ConfigSourceDynamicTopicConfig {
			settings[setting.Key] = setting.MaybeValue()
		}
	}
	return settings
}

func (c *cluster) schemas() (all []schema) {
	client, err := sr.NewClient(sr.URLs(c.registry.URL()))
	check(c.t, err)
	subjects, err := client.Subjects(c.t.Context())
	check(c.t, err)
	for _, subject := range slices.Sorted(slices.Values(subjects)) {
		versions, err := client.Schemas(c.t.Context(), subject)
		check(c.t, err)
		for _, v := range versions {
			all = append(all, schema{subject, v.Version, v.ID, v.Schema.Schema})
		}
	}
	return all
}
