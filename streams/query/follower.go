package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/acl"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/internal/kafka/topics"
	"github.com/weirstreams/weir/internal/runtime/site"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/state"
)

const (
	auditEvery    = 2 * time.Second
	unpackedBytes = 16 << 20 // the room for records that compress unusually well
)

var errTopicChanged = errors.New("the topic was replaced, or has gained partitions")

// A follower keeps a view's copy up to date, and on the shelf while it is whole.
type follower struct {
	global task.Global
	policy task.Policy
	config ViewConfig
	log    *slog.Logger
	db     *state.DB
	shelf  *site.Shelf

	loaded chan struct{}
	once   sync.Once
}

// run returns why it can go on no longer.
func (f *follower) run(ctx context.Context) error {
	for tries := 1; ; tries++ {
		err := f.follow(ctx, tries == 1)
		f.shelf.Take(site.Slot{Store: f.global.Store()})
		if !errors.Is(err, errTopicChanged) && !errors.Is(err, kafka.ErrDataLoss) {
			return acl.Explain(acl.Denied(err, acl.Topic(f.global.Topic, acl.Read)), f.config.Brokers[0])
		}
		f.log.Warn("loading the view again", "cause", err)
		if err := retry.Pause(ctx, f.log, "the view's topic", err, tries); err != nil {
			return err
		}
	}
}

func (f *follower) follow(ctx context.Context, first bool) error {
	topic := f.global.Topic
	options := slices.Concat(
		[]kgo.Opt{kgo.ClientID("weir-view"), kgo.DisableClientMetrics(), kgo.MetadataMinAge(100 * time.Millisecond), kgo.FetchMaxBytes(4 << 20)},
		f.config.ClientOptions,
		[]kgo.Opt{
			kgo.SeedBrokers(f.config.Brokers...), kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: nil}),
			kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.FetchMaxWait(500 * time.Millisecond),
			kgo.ConsumeResetOffset(kgo.NoResetOffset().AtStart()),
		})
	client, err := kgo.NewClient(options...)
	if err != nil {
		return fmt.Errorf("ViewConfig: %w; a view chooses what it consumes, so leave such options out", err)
	}
	defer client.Close()
	log, err := f.awaitTopic(ctx, client, first)
	if err != nil {
		return err
	}
	log.Has = func(fingerprint string) (has bool, err error) {
		err = retry.Do(ctx, f.log, "the view's topic", func(ctx context.Context) (err error) {
			has, err = kafka.ParseFingerprints(fingerprint).In(ctx, client, topic)
			return err
		})
		return has, err
	}
	c, err := f.global.Open(f.db, log, f.policy)
	if err != nil {
		return err
	}
	c.Wait = func(cause error, tries int) error { return retry.Pause(ctx, f.log, "a serde's service", cause, tries) }
	offsets := map[int32]kgo.Offset{}
	for partition, next := range c.Next {
		offsets[int32(partition)] = kgo.NewOffset().At(next)
	}
	consumer, unpacker, err := newConsumer(options, log)
	if err != nil {
		return err
	}
	defer consumer.Close()
	consumer.AddConsumePartitions(map[string]map[int32]kgo.Offset{topic: offsets})

	behind := map[int32]bool{}
	for audit := time.Now().Add(auditEvery); err == nil; err = cmp.Or(err, ctx.Err(), f.db.Err()) {
		if c.Lacks() == 0 {
			f.shelf.Put(site.Slot{Store: c.Store()}, site.Copy{Store: c.Rows(), Role: site.Global})
			f.once.Do(func() { close(f.loaded) })
		}
		polling, cancel := context.WithDeadline(ctx, audit)
		unpacker.Poll(polling, consumer).EachPartition(func(p kgo.FetchTopicPartition) {
			if p.Topic == topic && err == nil {
				err = f.take(c, p.FetchPartition, behind)
			}
		})
		cancel()
		if err == nil && !time.Now().Before(audit) {
			err, audit = f.audit(ctx, client, log), time.Now().Add(auditEvery)
		}
	}
	return err
}

// newConsumer returns a client that is only polled, as nothing else gives its Unpacker room again.
func newConsumer(options []kgo.Opt, log task.GlobalLog) (*kgo.Client, *kafka.Unpacker, error) {
	unpacker, err := kafka.NewUnpacker(options, func() int64 { return unpackedBytes })
	if err != nil {
		return nil, nil, err
	}
	options = slices.Concat(options, unpacker.Options())
	if log.Tiered {
		options = append(options, kgo.FetchMaxWait(kafka.TieredFetchWait))
	}
	client, err := kgo.NewClient(options...)
	return client, unpacker, err
}

func (f *follower) take(c *task.GlobalCopy, p kgo.FetchPartition, behind map[int32]bool) error {
	p = kafka.RecordsFrom(p, c.Next[p.Partition])
	if len(p.Records) > 0 {
		dropped, err := topics.ApplyGlobal(c, p)
		if bad, ok := errors.AsType[*task.RecordError](err); ok {
			return fmt.Errorf("%w; mend the key serde, or set ViewConfig.SkipUndecodable", bad)
		} else if err != nil {
			return err
		}
		for drop, tally := range dropped {
			f.log.Warn("dropped records", "reason", drop.Reason, "count", tally.Count, "first", tally.First)
		}
		behind[p.Partition] = true
		if c.Next[p.Partition] >= p.LastStableOffset {
			delete(behind, p.Partition)
		}
		if len(behind) == 0 {
			c.CaughtUp()
		}
	}
	if p.Err == nil {
		return nil
	}
	err := kafka.FetchError(c.Topic, p.Partition, c.Next[p.Partition], p.Err)
	if retry.Transient(err) {
		f.log.Warn("waiting", "for", "the view's topic", "cause", err)
		return nil
	}
	return err
}

// audit finds what no fetch would: a key in a new partition would be missing for good.
func (f *follower) audit(ctx context.Context, client *kgo.Client, log task.GlobalLog) error {
	ctx, cancel := context.WithTimeout(ctx, auditEvery)
	defer cancel()
	id, partitions, err := f.identify(ctx, client)
	switch {
	case retry.Transient(err):
		f.log.Warn("waiting", "for", "the view's topic", "cause", err)
		return nil
	case err == nil && (id != log.ID || partitions > len(log.Ends)):
		return errTopicChanged
	}
	return err
}

// awaitTopic gives up only at first, when a wrong name or login is likelier than an outage.
func (f *follower) awaitTopic(ctx context.Context, client *kgo.Client, first bool) (log task.GlobalLog, err error) {
	if first {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, cmp.Or(f.config.StartTimeout, 10*time.Second))
		defer cancel()
		if err := retry.Do(ctx, f.log, "Kafka", func(ctx context.Context) error { return kafka.Ping(ctx, client) }); err != nil {
			return log, err
		}
	}
	err = retry.Do(ctx, f.log, "the view's topic", func(ctx context.Context) (err error) {
		log, err = f.describe(ctx, client)
		return err
	})
	return log, err
}

func (f *follower) identify(ctx context.Context, client *kgo.Client) (id string, partitions int, err error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &f.global.Topic}}
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return "", 0, retry.Kafka(fmt.Errorf("cannot reach Kafka at %s: %w; check the addresses, that the brokers are up, and whether they need TLS or SASL",
			strings.Join(f.config.Brokers, ","), err))
	}
	for _, t := range response.Topics {
		err = kerr.ErrorForCode(t.ErrorCode)
		if err == nil && len(t.Partitions) > 0 {
			return fmt.Sprintf("%s/%x", *cmp.Or(response.ClusterID, new("")), t.TopicID), len(t.Partitions), nil
		}
	}
	if err == nil || errors.Is(err, kerr.UnknownTopicOrPartition) {
		return "", 0, retry.Later(errors.New("the topic does not exist; create it, or correct its name"))
	}
	return "", 0, retry.Kafka(fmt.Errorf("cannot describe the topic: %w", err))
}

func (f *follower) describe(ctx context.Context, client *kgo.Client) (log task.GlobalLog, err error) {
	topic, admin := f.global.Topic, kadm.NewClient(client)
	var partitions int
	if log.ID, partitions, err = f.identify(ctx, client); err != nil {
		return log, err
	}
	starts, err := topics.Offsets(admin.ListStartOffsets(ctx, topic))
	if err != nil {
		return log, err
	}
	ends, err := topics.Offsets(admin.ListEndOffsets(ctx, topic))
	if err != nil {
		return log, err
	}
	if len(starts[topic]) != partitions || len(ends[topic]) != partitions {
		return log, retry.Later(errTopicChanged)
	}
	for partition := range int32(partitions) {
		log.Starts, log.Ends = append(log.Starts, starts[topic][partition].Offset), append(log.Ends, ends[topic][partition].Offset)
	}
	// Without the setting, a copy that is behind is not trusted, and is loaded again.
	settings, _ := admin.DescribeTopicConfigs(ctx, topic)
	described, _ := settings.On(topic, nil)
	has := map[string]string{}
	for _, setting := range described.Configs {
		has[setting.Key] = setting.MaybeValue()
	}
	if len(has) > 0 {
		log.Tombstones, log.Tiered = topics.TombstoneLife(has), topics.Tiered(has)
	}
	return log, nil
}
