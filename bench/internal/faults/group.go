package faults

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
)

func (t *trial) appID() string { return t.prefix + "app" }

// isBusy holds for the topics in which every partition gets records all the time:
// the children, and their two repartitions by parent.
func (t *trial) isBusy(topic string) bool {
	return topic == t.prefix+"children" || strings.HasSuffix(topic, "-by-parent-repartition")
}

const busyTopics = 3

// awaitProgress returns once the app has committed again on every busy partition.
func (t *trial) awaitProgress(ctx context.Context) error {
	var before kadm.OffsetResponses
	return await(ctx, "the app commits on every partition", func(ctx context.Context) (bool, error) {
		now, err := t.cluster.admin.FetchOffsets(ctx, t.appID())
		if err := errors.Join(err, now.Error()); err != nil {
			return false, err
		}
		if before == nil {
			before = now
		}
		var moved int
		var stuck []string
		now.Each(func(o kadm.OffsetResponse) {
			switch earlier, _ := before.Lookup(o.Topic, o.Partition); {
			case !t.isBusy(o.Topic):
			case o.At > earlier.At:
				moved++
			default:
				stuck = append(stuck, fmt.Sprintf("%s/%d", o.Topic, o.Partition))
			}
		})
		if len(stuck) > 0 {
			return false, fmt.Errorf("the offsets of %v stand still", stuck)
		}
		return moved == busyTopics*partitions, nil
	})
}

// awaitGroup polls the coordinator's view of the group, and of whether an instance is in it.
func (t *trial) awaitGroup(ctx context.Context, in *instance, what string, holds func(listed, stable bool) bool) error {
	return await(ctx, fmt.Sprint(in, " ", what), func(ctx context.Context) (bool, error) {
		groups, err := t.cluster.admin.DescribeGroups(ctx, t.appID())
		group, found := groups[t.appID()]
		listed := slices.ContainsFunc(group.Members, func(m kadm.DescribedGroupMember) bool {
			return m.InstanceID != nil && *m.InstanceID == in.proxy.identity()
		})
		return found && holds(listed, group.State == "Stable"), errors.Join(err, group.Err)
	})
}

func (t *trial) awaitJoined(ctx context.Context, in *instance) error {
	return t.awaitGroup(ctx, in, "has joined the group", func(listed, _ bool) bool { return listed })
}

func (t *trial) awaitExpelled(ctx context.Context, in *instance) error {
	return t.awaitGroup(ctx, in, "is expelled from the group", func(listed, _ bool) bool { return !listed })
}

// awaitTakeover returns once an instance's tasks are others', and are being worked on.
func (t *trial) awaitTakeover(ctx context.Context, in *instance) error {
	if err := t.awaitGroup(ctx, in, "has lost its tasks", func(listed, stable bool) bool { return !listed && stable }); err != nil {
		return err
	}
	return t.awaitProgress(ctx)
}
