package streams

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstreams/weir/streams/internal/retry"
)

// A group is the instance's membership of the app's consumer group. Its client
// fetches nothing. The fetcher does that, from positions that the checkpoints
// give, so that no rebalance can move a position behind a task's back.
type group struct {
	in     *instance
	client *kgo.Client

	// These belong to the instance's loop.
	assigned   map[topicPartition]bool
	member     string
	generation int32
}

type topicPartition struct {
	topic     string
	partition int32
}

// A rebalance is a change to what the group has assigned.
type rebalance struct {
	partitions map[string][]int32
	gained     bool
	lost       bool // the instance is out of the group, and cannot commit
	member     string
	generation int32
	done       chan struct{}
}

func join(in *instance) (*group, error) {
	g := &group{in: in, assigned: map[topicPartition]bool{}}
	var inputs []string
	for _, sub := range in.plan.Subs {
		for _, input := range sub.Inputs {
			inputs = append(inputs, input.Topic)
		}
	}
	var first sync.Once
	var err error
	g.client, err = kgo.NewClient(in.config.clientOptions(
		kgo.ConsumerGroup(in.config.AppID), kgo.InstanceID(in.id), kgo.DisableAutoCommit(),
		kgo.Balancers(balancer{in.plan.Subs, in.topics.Partitions}),
		kgo.OnPartitionsAssigned(func(_ context.Context, client *kgo.Client, partitions map[string][]int32) {
			g.tell(client, rebalance{partitions: partitions, gained: true})
			// A restarted static member is given its old assignment without the
			// balancer having run, though its topology may have changed.
			first.Do(client.ForceRebalance)
		}),
		kgo.OnPartitionsRevoked(func(_ context.Context, client *kgo.Client, partitions map[string][]int32) {
			g.tell(client, rebalance{partitions: partitions})
		}),
		kgo.OnPartitionsLost(func(_ context.Context, client *kgo.Client, _ map[string][]int32) {
			g.tell(client, rebalance{lost: true})
		}),
		kgo.WithHooks(g),
	)...)
	if err != nil {
		return nil, err
	}
	g.client.PauseFetchTopics(inputs...)
	g.client.AddConsumeTopics(inputs...)
	in.background.Go(func() {
		// Errors queue up for a poll, though the hook has dealt with them.
		for in.alive.Err() == nil && !g.client.PollFetches(in.alive).IsClientClosed() {
			continue
		}
	})
	return g, nil
}

// tell blocks until the loop has acted. The client does not rejoin before then,
// so nobody else is given a task that this instance might still commit.
func (g *group) tell(client *kgo.Client, r rebalance) {
	r.member, r.generation = client.GroupMetadata()
	r.done = make(chan struct{})
	select {
	case g.in.rebalances <- r:
		<-r.done
	case <-g.in.alive.Done():
	}
}

// OnGroupManageError implements kgo.HookGroupManageError.
func (g *group) OnGroupManageError(err error) {
	switch {
	case g.in.alive.Err() != nil:
	case errors.Is(err, kerr.FencedInstanceID):
		g.in.fail(fmt.Errorf("instance %q: %w", g.in.id, ErrFenced))
	case errors.Is(err, kerr.InconsistentGroupProtocol):
		g.in.fail(fmt.Errorf("%w: consumer group %q has members that are not weir's; stop them, or choose another AppID", ErrIncompatible, g.in.config.AppID))
	case errors.Is(err, kerr.InvalidSessionTimeout):
		g.in.fail(fmt.Errorf("cannot join group %q: %w; set one that the broker allows with kgo.SessionTimeout in Config.ClientOptions", g.in.config.AppID, err))
	case !retry.Transient(classify(err)):
		g.in.fail(fmt.Errorf("cannot join group %q: %w", g.in.config.AppID, err))
	default:
		g.in.log.Warn("joining the group again", "cause", err)
	}
}

// apply records a rebalance, and reports whether the tasks that are running have
// been this instance's all along.
func (g *group) apply(r rebalance) (continuous bool) {
	continuous = !r.lost && g.follows(r.member, r.generation)
	g.member, g.generation = r.member, r.generation
	if r.lost {
		clear(g.assigned)
	}
	for topic, partitions := range r.partitions {
		for _, partition := range partitions {
			g.assigned[topicPartition{topic, partition}] = r.gained
		}
	}
	return continuous
}

// follows reports whether no generation lies between the last one seen and this.
// The broker checks membership and not ownership, and in a generation that the
// instance missed its tasks may have been another's.
func (g *group) follows(member string, generation int32) bool {
	return member == g.member && (generation == g.generation || generation == g.generation+1)
}

// credentials returns what the running tasks' work may be committed under.
func (g *group) credentials() (member string, generation int32, err error) {
	if member, generation = g.client.GroupMetadata(); member == "" || !g.follows(member, generation) {
		return "", 0, errors.New("the instance has dropped out of its group")
	}
	return member, generation, nil
}

func (g *group) owns(id taskID) bool {
	for _, input := range id.sub.Inputs {
		if !g.assigned[topicPartition{input.Topic, id.partition}] {
			return false
		}
	}
	return true
}

// leave hands the tasks to the others at once, unless the user has named the
// instance, and so expects it back.
func (g *group) leave(fenced bool) {
	member, _ := g.client.GroupMetadata()
	g.client.Close() // which does not make a static member leave
	if fenced || g.in.config.InstanceID != "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), partingTimeout)
	defer cancel()
	request := kmsg.NewPtrLeaveGroupRequest()
	request.Group = g.in.config.AppID
	request.Members = []kmsg.LeaveGroupRequestMember{{MemberID: member, InstanceID: &g.in.id}}
	if _, err := request.RequestWith(ctx, g.in.client); err != nil {
		g.in.log.Warn("could not leave the group; the others will take over when the session times out", "cause", err)
	}
}
