package topics

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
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
	broker := ShellWord(k.options.Broker)
	for _, topic := range missing {
		fmt.Fprintf(&text, "\n  kafka-topics.sh --bootstrap-server %s --create --topic %s --partitions %d", broker, topic, k.Partitions[topic])
		if k.options.ReplicationFactor > 0 {
			fmt.Fprintf(&text, " --replication-factor %d", k.options.ReplicationFactor)
		}
		settings, _ := k.roles[topic].settings(k.options.Defaults)
		for _, pair := range pairs(settings.all()) {
			fmt.Fprintf(&text, " --config %s", ShellWord(pair))
		}
	}
	for _, f := range wrong {
		fmt.Fprintf(&text, "\n  %s", AlterCommand(k.options.Broker, f.topic, f.needs))
	}
	return text.String()
}

// AlterCommand returns the shell command that gives a topic some settings.
func AlterCommand(broker, topic string, settings map[string]string) string {
	return fmt.Sprintf("kafka-configs.sh --bootstrap-server %s --alter --topic %s --add-config %s", ShellWord(broker), topic, list(settings))
}

var plainWord = regexp.MustCompile(`^[\w.,:=/-]+$`)

// ShellWord quotes a word for a shell, if it needs that.
func ShellWord(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

func pairs(settings map[string]string) (all []string) {
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		all = append(all, name+"="+settings[name])
	}
	return all
}

func list(settings map[string]string) string { return strings.Join(pairs(settings), ",") }
