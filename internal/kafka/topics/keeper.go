package topics

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/acl"
	"github.com/weirstreams/weir/internal/kafka/meta"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
)

// Options say whose topics to keep, and how to create them.
type Options struct {
	AppID             string
	Plan              *task.Plan
	Defaults          map[string]string // for internal topics
	ReplicationFactor int16             // -1 for the broker's
	CreateOutputs     bool
	HandsOff          bool // create and alter nothing

	TransactionalID string // the instance's

	Client        *kgo.Client // whose partitioner is manual
	ClientOptions []kgo.Opt
	Broker        string // for the commands in error messages
	Log           *slog.Logger
	Repaired      func(topic string)

	// RequireWatermarks, if set, fails while a release without watermarks runs. It is
	// called before anything is written, and told whether it has ever passed for the app.
	RequireWatermarks func(ctx context.Context, upgraded bool) error
}

// A Keeper looks after the topics of one running app. Its exported fields do
// not change.
type Keeper struct {
	Partitions map[string]int32
	Limits     map[string]int             // max.message.bytes of the topics that the app writes
	Rules      map[string]task.TopicRules // of the same
	IDs        map[string][16]byte
	Cluster    string

	options  Options
	admin    *kadm.Client
	roles    map[string]role
	mayGrow  map[string]bool // nothing that is kept depends on its partition count
	written  []string
	manifest *meta.Manifest
	meta     *meta.Reader
	doubts   doubts
	declined sync.Map // by changelog, the delete.retention.ms that the keeper has tried to raise
}

func newKeeper(o Options) (*Keeper, error) {
	k := &Keeper{options: o, admin: kadm.NewClient(o.Client), roles: map[string]role{}, mayGrow: map[string]bool{}}
	// The keeper's entries are written outside transactions, and need not wait for any.
	k.meta = &meta.Reader{Topic: meta.Topic(o.AppID), Admin: k.admin, Options: append(slices.Clip(o.ClientOptions), kgo.FetchIsolationLevel(kgo.ReadUncommitted()))}
	var errs []error
	assign := func(topic string, r role) {
		if other, ok := k.roles[topic]; ok && other != r && (r.internal() || other.internal()) {
			errs = append(errs, fmt.Errorf("topic %q would be both the app's %s and its %s; rename one", topic, other, r))
		}
		if !plan.LegalName(topic) {
			errs = append(errs, fmt.Errorf("the name of %s %q is too long for Kafka; shorten the AppID or the step's name", r, topic))
		}
		k.roles[topic] = max(r, k.roles[topic])
		if r != input && !slices.Contains(k.written, topic) {
			k.written = append(k.written, topic)
		}
	}
	stateful := map[string]bool{}
	assign(meta.Topic(o.AppID), metaTopic)
	for _, g := range o.Plan.Globals {
		assign(g.Topic, input)
	}
	for _, sub := range o.Plan.Subs {
		for _, in := range sub.Inputs {
			stateful[in.Topic] = in.Stateful
			if !in.Repartition {
				assign(in.Topic, input)
			}
		}
		for _, topic := range sub.Repartitions {
			assign(topic, repartition)
		}
		for _, store := range sub.Stores {
			assign(store.Changelog, changelog)
		}
		for _, out := range sub.Outputs {
			switch {
			case !out.Table:
				assign(out.Topic, streamOutput)
			case slices.Contains(o.Plan.InputTopics(), out.Topic), o.Plan.HasGlobal(out.Topic):
				assign(out.Topic, tableLoop)
			default:
				assign(out.Topic, tableOutput)
			}
		}
	}
	for topic, r := range k.roles {
		k.mayGrow[topic] = r <= streamOutput && !stateful[topic]
	}
	return k, errors.Join(errs...)
}

// Internal reports whether a topic is one that only the app uses.
func (k *Keeper) Internal(topic string) bool { return k.roles[topic].internal() }

// named lists the topics whose role matches, in order.
func (k *Keeper) named(match func(role) bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(k.roles)), func(topic string) bool { return !match(k.roles[topic]) })
}

// A description is what the cluster says of a topic.
type description struct {
	id         [16]byte
	partitions int32
	replicas   int
}

// describe returns the app's topics that exist. A broker may not yet know of a
// topic, so one that is expected counts as missing only after several answers.
func (k *Keeper) describe(ctx context.Context, expected func(topic string) bool) (found map[string]description, cluster string, err error) {
	return k.describeThese(ctx, k.named(func(role) bool { return true }), expected)
}

func (k *Keeper) describeThese(ctx context.Context, all []string, expected func(topic string) bool) (found map[string]description, cluster string, err error) {
	const tries = 5
	request := kmsg.NewPtrMetadataRequest()
	for _, topic := range all {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	for try := 1; ; try++ {
		response, err := kafka.Metadata(ctx, k.options.Client, request)
		if err != nil {
			return nil, "", retry.Kafka(fmt.Errorf("cannot describe the app's topics: %w", err))
		}
		if found, err = k.descriptions(ctx, response); err != nil {
			return nil, "", err
		}
		if response.ClusterID != nil {
			cluster = *response.ClusterID
		}
		if try == tries || !slices.ContainsFunc(all, func(topic string) bool { return found[topic].partitions == 0 && expected(topic) }) {
			return found, cluster, nil
		}
		time.Sleep(time.Duration(try) * 100 * time.Millisecond)
	}
}

func (k *Keeper) descriptions(ctx context.Context, response *kmsg.MetadataResponse) (map[string]description, error) {
	found := map[string]description{}
	for _, t := range response.Topics {
		err := kerr.ErrorForCode(t.ErrorCode)
		switch {
		case t.Topic == nil || errors.Is(err, kerr.UnknownTopicOrPartition):
		case acl.Refused(err):
			return nil, fmt.Errorf("cannot describe topic %q: %w", *t.Topic, acl.Denied(err, acl.Topic(*t.Topic, k.lacksOnHidden(ctx, *t.Topic)...)))
		case err != nil:
			return nil, retry.Kafka(fmt.Errorf("cannot describe topic %q: %w", *t.Topic, err))
		case len(t.Partitions) > 0:
			found[*t.Topic] = description{id: t.TopicID, partitions: int32(len(t.Partitions)), replicas: len(t.Partitions[0].Replicas)}
		}
	}
	return found, nil
}

// settingsOf returns the settings in force on the topics that the app writes.
func (k *Keeper) settingsOf(ctx context.Context, topics []string) (map[string]map[string]string, error) {
	// The admin client would not say which topic is refused.
	request := kmsg.NewPtrDescribeConfigsRequest()
	for _, topic := range topics {
		request.Resources = append(request.Resources, kmsg.DescribeConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic})
	}
	response, err := request.RequestWith(ctx, k.options.Client)
	if err != nil {
		return nil, retry.Kafka(fmt.Errorf("cannot read the settings of the app's topics: %w", err))
	}
	settings := map[string]map[string]string{}
	for _, answer := range response.Resources {
		topic := answer.ResourceName
		if err := acl.Denied(kerr.ErrorForCode(answer.ErrorCode), acl.Topic(topic, k.settingsRight(topic))); err != nil {
			return nil, retry.Kafka(fmt.Errorf("cannot read the settings of topic %q: %w", topic, err))
		}
		settings[topic] = map[string]string{}
		for _, setting := range answer.Configs {
			if setting.Value != nil {
				settings[topic][setting.Name] = *setting.Value
			}
		}
	}
	return settings, nil
}

// Offsets unwraps the answer to a request for topics' offsets.
func Offsets(listed kadm.ListedOffsets, err error) (kadm.ListedOffsets, error) {
	listed.Each(func(o kadm.ListedOffset) {
		if err == nil && o.Err != nil {
			err = fmt.Errorf("topic %q: %w", o.Topic, o.Err)
		}
	})
	if err != nil {
		return nil, retry.Kafka(fmt.Errorf("cannot list offsets: %w", err))
	}
	return listed, nil
}
