package topics

import (
	"fmt"
	"strings"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/shell"
)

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
