package kafkatest

import (
	"errors"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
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

// AwaitEmptyGroup waits until a group has no members. An app that stops waits only
// briefly for its leave to be heard, so it may still be a member after it has ended.
func (c *Cluster) AwaitEmptyGroup(t testing.TB, group string) {
	t.Helper()
	Eventually(t, "group "+group+" has no members", func() bool {
		described, err := c.Admin.DescribeGroups(t.Context(), group)
		return err == nil && !kerr.IsRetriable(described[group].Err) && len(described[group].Members) == 0
	})
}

// DeleteGroup deletes a group once it is empty, as Kafka does when its offsets expire.
func (c *Cluster) DeleteGroup(t testing.TB, group string) {
	t.Helper()
	c.AwaitEmptyGroup(t, group)
	// Kafka 3 drops an empty group with the last topic that it has offsets of.
	if _, err := c.Admin.DeleteGroup(t.Context(), group); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		t.Fatalf("deleting group %q: %v", group, err)
	}
}
