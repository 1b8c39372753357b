package faults

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
)

// An app is the program under test, as the brokers see it: a group, and topics.
type app struct {
	cluster *cluster
	prefix  string // of all its topics
}

func (a app) id() string { return a.prefix + "app" }

// isBusy holds for the topics in which every partition gets records all the time:
// the children, and their two repartitions by parent.
func (a app) isBusy(topic string) bool {
	return topic == a.prefix+"children" || strings.HasSuffix(topic, "-by-parent-repartition")
}

const busyTopics = 3

// awaitProgress returns once the app has committed again on every busy partition.
func (a app) awaitProgress(ctx context.Context) error {
	var before kadm.OffsetResponses
	return await(ctx, "the app commits on every partition", func(ctx context.Context) (bool, error) {
		now, err := a.cluster.admin.FetchOffsets(ctx, a.id())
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
			case !a.isBusy(o.Topic):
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
func (a app) awaitGroup(ctx context.Context, in *instance, what string, holds func(listed, stable bool) bool) error {
	return await(ctx, fmt.Sprint(in, " ", what), func(ctx context.Context) (bool, error) {
		groups, err := a.cluster.admin.DescribeGroups(ctx, a.id())
		group, found := groups[a.id()]
		listed := slices.ContainsFunc(group.Members, func(m kadm.DescribedGroupMember) bool {
			return m.InstanceID != nil && *m.InstanceID == in.proxy.identity()
		})
		return found && holds(listed, group.State == "Stable"), errors.Join(err, group.Err)
	})
}

func (a app) awaitJoined(ctx context.Context, in *instance) error {
	return a.awaitGroup(ctx, in, "has joined the group", func(listed, _ bool) bool { return listed })
}

func (a app) awaitExpelled(ctx context.Context, in *instance) error {
	return a.awaitGroup(ctx, in, "is expelled from the group", func(listed, _ bool) bool { return !listed })
}

// awaitTakeover returns once an instance's tasks are others', and are being worked on.
func (a app) awaitTakeover(ctx context.Context, in *instance) error {
	if err := a.awaitGroup(ctx, in, "has lost its tasks", func(listed, stable bool) bool { return !listed && stable }); err != nil {
		return err
	}
	return a.awaitProgress(ctx)
}
