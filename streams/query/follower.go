package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/acl"
	"github.com/weirstreams/weir/internal/kafka/global"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/internal/runtime/queryable"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/state"
)

const auditEvery = 2 * time.Second

var errTopicChanged = errors.New("the topic was replaced, or has gained partitions")

// A follower keeps a view's copy up to date, and queryable while it is whole.
type follower struct {
	global task.Global
	policy task.Policy
	config ViewConfig
	log    *slog.Logger
	db     *state.DB
	stores *queryable.Stores

	loaded chan struct{}
	once   sync.Once
}

// run returns why it can go on no longer.
func (f *follower) run(ctx context.Context) error {
	for tries := 1; ; tries++ {
		err := f.follow(ctx, tries == 1)
		f.stores.Remove(queryable.StorePartition{Store: f.global.Store()})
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
			kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(500 * time.Millisecond),
		})
	client, err := kafka.NewClient(options...)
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
	c.Wait = func(cause error, tries int) error {
		return retry.Pause(ctx, f.log, "the Schema Registry", cause, tries)
	}
	following, err := global.Follow(c, log, f.log, options, nil)
	if err != nil {
		return err
	}
	defer following.Close()

	for audit := time.Now().Add(auditEvery); err == nil; err = cmp.Or(err, ctx.Err(), f.db.Err()) {
		if c.Lacks() == 0 {
			f.stores.Add(queryable.StorePartition{Store: c.Store()}, queryable.Replica{Store: c.Rows(), Role: queryable.Global})
			f.once.Do(func() { close(f.loaded) })
		}
		polling, cancel := context.WithDeadline(ctx, audit)
		err = following.Poll(polling, f.logDrops)
		cancel()
		if err == nil && !time.Now().Before(audit) {
			err, audit = f.audit(ctx, client, log), time.Now().Add(auditEvery)
		}
	}
	if bad, ok := errors.AsType[*task.RecordError](err); ok {
		return fmt.Errorf("%w; fix the key serde, or set ViewConfig.SkipUndecodable", bad)
	}
	return err
}

func (f *follower) logDrops(_ int64, dropped map[task.Drop]task.Tally) {
	for drop, tally := range dropped {
		f.log.Warn("dropped records", "reason", drop.Reason, "count", tally.Count, "first", tally.First)
	}
}

// audit finds what no fetch would: a key in a new partition would be missing for good.
func (f *follower) audit(ctx context.Context, client *kgo.Client, log task.GlobalLog) error {
	ctx, cancel := context.WithTimeout(ctx, auditEvery)
	defer cancel()
	topic, err := kafka.DescribeTopic(ctx, client, f.global.Topic)
	if err == nil && (global.LogID(topic) != log.ID || int(topic.Partitions) > len(log.Ends)) {
		return errTopicChanged
	}
	return retry.Tolerate(f.log, "the view's topic", err)
}

// awaitTopic gives up only at first, when a wrong name or login is likelier than an outage.
func (f *follower) awaitTopic(ctx context.Context, client *kgo.Client, first bool) (log task.GlobalLog, err error) {
	if first {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, cmp.Or(f.config.StartTimeout, kafka.StartTimeout))
		defer cancel()
		if err := retry.Do(ctx, f.log, "Kafka", func(ctx context.Context) error { return kafka.Ping(ctx, client) }); err != nil {
			return log, err
		}
	}
	err = retry.Do(ctx, f.log, "the view's topic", func(ctx context.Context) (err error) {
		log, err = global.Describe(ctx, client, f.log, f.global.Topic)
		return err
	})
	if errors.Is(err, kafka.ErrNoTopic) {
		err = fmt.Errorf("%w; create it, or correct its name", err)
	}
	return log, err
}
