package topics

import (
	"fmt"
	"strings"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/shell"
)

// handsOffError lists all that an administrator must do before the app can run.
func (k *Keeper) handsOffError(missing []string, wrong []fault) error {
	var reasons []string
	for _, topic := range missing {
		reasons = append(reasons, fmt.Sprintf("%s %q does not exist", k.roles[topic], topic))
	}
	for _, f := range wrong {
		reasons = append(reasons, f.String())
	}
	return fmt.Errorf("the app is set to create and alter no topics, and:\n%s\nHave an administrator run these, and start again:%s",
		strings.Join(reasons, "\n"), k.commands(missing, wrong))
}

// commands returns shell commands that create and mend topics, each on a new line.
func (k *Keeper) commands(missing []string, wrong []fault) string {
	var text strings.Builder
	broker := shell.Quote(k.options.Broker)
	for _, topic := range missing {
		fmt.Fprintf(&text, "\n  kafka-topics.sh --bootstrap-server %s --create --topic %s --partitions %d", broker, topic, k.Partitions[topic])
		if k.options.ReplicationFactor > 0 {
			fmt.Fprintf(&text, " --replication-factor %d", k.options.ReplicationFactor)
		}
		spec, _ := k.roles[topic].spec(k.options.Defaults)
		for _, pair := range spec.Config().Pairs() {
			fmt.Fprintf(&text, " --config %s", shell.Quote(pair))
		}
	}
	for _, f := range wrong {
		fmt.Fprintf(&text, "\n  %s", kafka.AlterCommand(k.options.Broker, f.topic, f.needs))
	}
	return text.String()
}
