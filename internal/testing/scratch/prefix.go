package scratch

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// Prefix returns a prefix that no other caller gets, such as "label-k3x9q2ma-".
func Prefix(label string) string {
	return label + "-" + strings.ToLower(rand.Text()[:8]) + "-"
}

// Delete deletes the groups and topics whose names start with prefix.
func Delete(ctx context.Context, admin *kadm.Client, prefix string) error {
	if prefix == "" {
		return errors.New("an empty prefix matches every topic of the cluster; take one from Prefix")
	}
	if err := errors.Join(deleteGroups(ctx, admin, prefix), deleteTopics(ctx, admin, prefix)); err != nil {
		return fmt.Errorf("the topics and groups named %s* may be left over, delete them by hand: %w", prefix, err)
	}
	return nil
}

func deleteTopics(ctx context.Context, admin *kadm.Client, prefix string) error {
	listed, err := admin.ListTopics(ctx)
	if err != nil {
		return err
	}
	deleted, err := admin.DeleteTopics(ctx, under(prefix, listed.Names())...)
	for _, topic := range deleted {
		if !errors.Is(topic.Err, kerr.UnknownTopicOrPartition) {
			err = errors.Join(err, topic.Err)
		}
	}
	return err
}

func deleteGroups(ctx context.Context, admin *kadm.Client, prefix string) error {
	listed, err := admin.ListGroups(ctx)
	if err != nil {
		return err
	}
	groups := under(prefix, listed.Groups())
	if len(groups) == 0 {
		return nil
	}
	described, err := admin.DescribeGroups(ctx, groups...)
	if err != nil {
		return err
	}
	for _, group := range described {
		if err := expel(ctx, admin, group); err != nil {
			return err
		}
	}
	deleted, err := admin.DeleteGroups(ctx, groups...)
	for _, group := range deleted {
		// A killed member with no instance id stays until its session ends. The
		// group's offsets go with its topics, and the broker then drops it.
		if !errors.Is(group.Err, kerr.GroupIDNotFound) && !errors.Is(group.Err, kerr.NonEmptyGroup) {
			err = errors.Join(err, group.Err)
		}
	}
	return err
}

// expel removes static members, which stay in a group after their process ends.
func expel(ctx context.Context, admin *kadm.Client, group kadm.DescribedGroup) error {
	var instances []string
	for _, member := range group.Members {
		if member.InstanceID != nil {
			instances = append(instances, *member.InstanceID)
		}
	}
	if len(instances) == 0 {
		return nil
	}
	_, err := admin.LeaveGroup(ctx, kadm.LeaveGroup(group.Group).InstanceIDs(instances...))
	return err
}

func under(prefix string, names []string) []string {
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) })
}
