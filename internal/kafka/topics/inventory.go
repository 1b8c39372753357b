package topics

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/acl"
	"github.com/weirstreams/weir/internal/kafka/meta"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/shell"
	"github.com/weirstreams/weir/internal/task"
)

// An inventory is the app's topics and what each is for. It does not change.
type inventory struct {
	Options
	roles map[string]role

	written []string
}

func newInventory(o Options) (*inventory, error) {
	v := &inventory{Options: o, roles: map[string]role{}}
	var errs []error
	assign := func(topic string, r role) {
		if other, ok := v.roles[topic]; ok && other != r && (r.internal() || other.internal()) {
			errs = append(errs, fmt.Errorf("topic %q would be both the app's %s and its %s; rename one", topic, other, r))
		}
		if !plan.LegalName(topic) {
			errs = append(errs, fmt.Errorf("the name of %s %q is too long for Kafka; shorten the AppID or the step's name", r, topic))
		}
		v.roles[topic] = max(r, v.roles[topic])
		if r != input && !slices.Contains(v.written, topic) {
			v.written = append(v.written, topic)
		}
	}

	assign(meta.Topic(o.AppID), metaTopic)
	for _, g := range o.Plan.Globals {
		assign(g.Topic, input)
	}
	for _, sub := range o.Plan.Subs {
		for _, in := range sub.Inputs {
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

	return v, errors.Join(errs...)
}

// named lists the topics whose role matches, in order.
func (v *inventory) named(match func(role) bool) []string {
	return slices.DeleteFunc(v.all(), func(topic string) bool { return !match(v.roles[topic]) })
}

// all lists the app's topics, in order.
func (v *inventory) all() []string { return slices.Sorted(maps.Keys(v.roles)) }

// tableOutputs lists the outputs that must hold every row of a table.
func (v *inventory) tableOutputs() (topics []string) {
	for _, sub := range v.Plan.Subs {
		for _, out := range sub.Outputs {
			if out.Table && !out.Windowed {
				topics = append(topics, out.Topic)
			}
		}
	}
	return topics
}

// describe returns those of some topics that exist. A broker may not yet know of a
// topic, so one that is expected counts as missing only after several answers.
func (v *inventory) describe(ctx context.Context, topics []string, expected func(topic string) bool) (map[string]kafka.Topic, error) {
	const tries = 5
	for try := 1; ; try++ {
		found, err := kafka.DescribeTopics(ctx, v.Client, topics...)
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
				return nil, fmt.Errorf("cannot describe topic %q: %w", topic, acl.Denied(err, acl.Topic(topic, v.missingOnHidden(ctx, topic)...)))
			case err != nil:
				return nil, err
			default:
				found[topic] = v.asHandedOver(topic, found[topic])
			}
		}
		if complete || try == tries {
			return found, nil
		}
		time.Sleep(time.Duration(try) * 100 * time.Millisecond)
	}
}

// configs returns the settings in force on some topics that the app writes.
func (v *inventory) configs(ctx context.Context, topics ...string) (map[string]kafka.TopicConfig, error) {
	configs := map[string]kafka.TopicConfig{}
	described := kafka.DescribeConfigs(ctx, v.Client, topics...)
	for _, topic := range topics {
		if err := described[topic].Err; acl.Refused(err) {
			return nil, fmt.Errorf("cannot read the settings of topic %q: %w", topic, acl.Denied(err, acl.Topic(topic, v.configACL(topic))))
		} else if err != nil {
			return nil, err
		}
		configs[topic] = described[topic].TopicConfig
	}
	return configs, nil
}

// readOnlyError lists all that an administrator must do before the app can run.
func (v *inventory) readOnlyError(partitions map[string]int32, missing []string, wrong []misconfig) error {
	var reasons []string
	for _, topic := range missing {
		reasons = append(reasons, fmt.Sprintf("%s %q does not exist", v.roles[topic], topic))
	}
	for _, f := range wrong {
		reasons = append(reasons, f.String())
	}
	return fmt.Errorf("the app is set to create and alter no topics, and:\n%s\nHave an administrator run these, and start again:%s",
		strings.Join(reasons, "\n"), v.commands(partitions, missing, wrong))
}

// commands returns shell commands that create and fix topics, each on a new line.
func (v *inventory) commands(partitions map[string]int32, missing []string, wrong []misconfig) string {
	var text strings.Builder
	broker := shell.Word(v.Broker)
	for _, topic := range missing {
		fmt.Fprintf(&text, "\n  kafka-topics.sh --bootstrap-server %s --create --topic %s --partitions %d", broker, topic, partitions[topic])
		if v.ReplicationFactor > 0 {
			fmt.Fprintf(&text, " --replication-factor %d", v.ReplicationFactor)
		}
		spec, _ := v.roles[topic].spec(v.Defaults)
		for _, pair := range spec.Config().Pairs() {
			fmt.Fprintf(&text, " --config %s", shell.Word(pair))
		}
	}
	for _, f := range wrong {
		fmt.Fprintf(&text, "\n  %s", kafka.AlterCommand(v.Broker, f.topic, f.needs))
	}
	return text.String()
}

// staged reports whether a publisher reads an output.
func (v *inventory) staged(topic string) bool {
	return slices.ContainsFunc(v.Plan.Subs, func(sub *task.Sub) bool {
		return slices.ContainsFunc(sub.Outputs, func(out task.Output) bool { return out.Topic == topic && out.Staging != "" })
	})
}

func (v *inventory) asHandedOver(name string, now kafka.Topic) kafka.Topic {
	if v.handedOver == nil || v.roles[name].internal() || v.Plan.HasGlobal(name) {
		return now
	}
	if had := v.handedOver.Topics[name].Partitions; had > 0 {
		now.Partitions = min(now.Partitions, had)
	}
	return now
}
