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

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/acl"
	"github.com/weirstreams/weir/internal/kafka/meta"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
)

// Options say whose topics to keep, and how to create them.
type Options struct {
	AppID             string
	Plan              *task.Plan
	Defaults          kafka.TopicConfig // for internal topics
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
	roles    map[string]role
	mayGrow  map[string]bool // nothing that is kept depends on its partition count
	written  []string
	manifest *meta.Manifest
	meta     *meta.Reader
	doubts   doubts
	declined sync.Map // by changelog, the delete.retention.ms that the keeper has tried to raise
}

func newKeeper(o Options) (*Keeper, error) {
	k := &Keeper{options: o, roles: map[string]role{}, mayGrow: map[string]bool{}}
	// The keeper's entries are written outside transactions, and need not wait for any.
	k.meta = &meta.Reader{Topic: meta.Topic(o.AppID), Client: o.Client, Options: append(slices.Clip(o.ClientOptions), kgo.FetchIsolationLevel(kgo.ReadUncommitted()))}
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
	return slices.DeleteFunc(k.all(), func(topic string) bool { return !match(k.roles[topic]) })
}

// all lists the app's topics, in order.
func (k *Keeper) all() []string { return slices.Sorted(maps.Keys(k.roles)) }

// describe returns those of some topics that exist. A broker may not yet know of a
// topic, so one that is expected counts as missing only after several answers.
func (k *Keeper) describe(ctx context.Context, topics []string, expected func(topic string) bool) (map[string]kafka.Topic, error) {
	const tries = 5
	for try := 1; ; try++ {
		found, err := kafka.DescribeTopics(ctx, k.options.Client, topics...)
		if err != nil {
			return nil, err
		}
		complete := true
		for _, topic := range topics {
			switch err := found[topic].Err; {
			case errors.Is(err, kafka.ErrNoTopic):
				delete(found, topic)
				complete = complete && !expected(topic)
			case acl.Refused(err):
				return nil, fmt.Errorf("cannot describe topic %q: %w", topic, acl.Denied(err, acl.Topic(topic, k.lacksOnHidden(ctx, topic)...)))
			case err != nil:
				return nil, err
			}
		}
		if complete || try == tries {
			return found, nil
		}
		time.Sleep(time.Duration(try) * 100 * time.Millisecond)
	}
}

// configs returns the settings in force on some topics that the app writes.
func (k *Keeper) configs(ctx context.Context, topics ...string) (map[string]kafka.TopicConfig, error) {
	configs := map[string]kafka.TopicConfig{}
	described := kafka.DescribeConfigs(ctx, k.options.Client, topics...)
	for _, topic := range topics {
		if err := described[topic].Err; acl.Refused(err) {
			return nil, fmt.Errorf("cannot read the settings of topic %q: %w", topic, acl.Denied(err, acl.Topic(topic, k.settingsRight(topic))))
		} else if err != nil {
			return nil, err
		}
		configs[topic] = described[topic].TopicConfig
	}
	return configs, nil
}
