package kafkatest

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
)

// CreateTopic creates the topic Prefix+name with settings written as
// "name=value", waits until every partition serves, and returns its full name.
// A name that already starts with Prefix is taken as it is.
func (c *Cluster) CreateTopic(t testing.TB, name string, partitions int, settings ...string) string {
	t.Helper()
	topic := c.Prefix + strings.TrimPrefix(name, c.Prefix)
	configs := make(map[string]*string, len(settings))
	for _, setting := range settings {
		key, value, ok := strings.Cut(setting, "=")
		if !ok {
			t.Fatalf("topic %q: setting %q has no value; write it as name=value", topic, setting)
		}
		configs[key] = &value
	}
	if _, err := c.Admin.CreateTopic(t.Context(), int32(partitions), -1, configs, topic); err != nil {
		t.Fatalf("creating topic %q: %v", topic, err)
	}
	Eventually(t, "every partition of "+topic+" has a leader", func() bool {
		ends, err := c.Admin.ListEndOffsets(t.Context(), topic)
		return err == nil && ends.Error() == nil && len(ends[topic]) == partitions
	})
	return topic
}

// DeleteTopic takes a name as CreateTopic does, and waits until the broker too has
// heard that the topic is gone. Nothing may create it again meanwhile.
func (c *Cluster) DeleteTopic(t testing.TB, name string) {
	t.Helper()
	topic := c.Prefix + strings.TrimPrefix(name, c.Prefix)
	if _, err := c.Admin.DeleteTopic(t.Context(), topic); err != nil {
		t.Fatalf("deleting topic %q: %v", topic, err)
	}
	Eventually(t, topic+" is gone", func() bool {
		listed, err := c.Admin.ListTopics(kadm.WithAuthorizedOps(t.Context())) // which bypasses the client's cache
		return err == nil && !listed.Has(topic)
	})
	c.Client.PurgeTopicsFromClient(topic)
}
