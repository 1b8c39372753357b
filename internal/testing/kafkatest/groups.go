package kafkatest

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
)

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
