package runtime

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/singleflight"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/protocol"
	"github.com/weirstreams/weir/internal/protocol/assign"
)

// A group is the instance's membership of the app's consumer group. Its client
// fetches nothing. The fetcher does that, from positions that the checkpoints
// give, so that no rebalance can move a position behind a task's back.
type group struct {
	*env
	client *kgo.Client

	confirming singleflight.Group
	beating    sync.Mutex

	rebalances chan protocol.Rebalance // for the loop
	rebalanced signal                  // from the loop
	taskStates atomic.Pointer[map[assign.Task]assign.TaskState]

	mu     sync.Mutex
	latest protocol.Membership
}

func newGroup(e *env) *group {
	return &group{env: e, rebalances: make(chan protocol.Rebalance), rebalanced: newSignal()}
}

func (g *group) join() (err error) {
	balancer := &balancer{self: assign.Member{Version: g.layout.Version(), Workers: g.Workers, Standbys: g.Standbys, Subs: g.layout.Describe()}, address: g.Address, report: g.report}
	var first sync.Once
	g.client, err = kafka.NewClient(g.Options(
		kgo.ConsumerGroup(g.AppID), kgo.InstanceID(g.id), kgo.DisableAutoCommit(),
		kgo.Balancers(balancer),
		kgo.OnPartitionsAssigned(func(_ context.Context, client *kgo.Client, partitions map[string][]int32) {
			g.tell(protocol.Rebalance{Kind: protocol.Assigned, Partitions: partitions, Assignment: balancer.received})
			// A restarted static member is given its old assignment without the
			// balancer having run, though its topology or its disk may have changed.
			first.Do(client.ForceRebalance)
		}),
		kgo.OnPartitionsRevoked(func(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
			if len(partitions) > 0 {
				g.tell(protocol.Rebalance{Kind: protocol.Revoked, Partitions: partitions})
			}
		}),
		kgo.OnPartitionsLost(func(context.Context, *kgo.Client, map[string][]int32) {
			g.tell(protocol.Rebalance{Kind: protocol.Lost})
		}),
		kgo.WithHooks(g),
		kgo.WithContext(g.alive), // or a stop would wait for a round of joins to end
	)...)
	if err != nil {
		return err
	}
	g.client.PauseFetchTopics(g.layout.InputTopics()...)
	g.client.AddConsumeTopics(g.layout.InputTopics()...)
	g.background.Go(func() {
		// Errors queue up for a poll, though the hook has dealt with them.
		for g.alive.Err() == nil && !g.client.PollFetches(g.alive).IsClientClosed() {
			continue
		}
	})
	return nil
}

// tell blocks until the loop has acted. The client does not rejoin before then,
// so nobody else is given a task that this instance might still commit.
func (g *group) tell(r protocol.Rebalance) {
	r.Epoch = g.observe().Epoch
	select {
	case g.rebalances <- r:
	case <-g.alive.Done():
	}
	select {
	case <-g.rebalanced:
	case <-g.alive.Done():
	}
}

// report is asked for before each join. It must not wait for the loop, as no heartbeats
// go out meanwhile.
func (g *group) report() map[assign.Task]assign.TaskState {
	g.observe()
	return *g.taskStates.Load()
}

func (g *group) observe() protocol.Membership {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.latest = g.latest.Observe(g.client.GroupMetadata())
	return g.latest
}

// OnGroupManageError implements kgo.HookGroupManageError.
func (g *group) OnGroupManageError(err error) {
	switch {
	case g.alive.Err() != nil:
	case errors.Is(err, kerr.FencedInstanceID):
		g.fail(fmt.Errorf("instance %q: %w; give each its own InstanceID and state directory, and do not copy one", g.id, kafka.ErrFenced))
	case errors.Is(err, kerr.InconsistentGroupProtocol):
		g.fail(fmt.Errorf("%w: consumer group %q has members that are not weir's; stop them, or choose another AppID", plan.ErrIncompatible, g.AppID))
	case errors.Is(err, kerr.InvalidSessionTimeout):
		g.fail(fmt.Errorf("cannot join group %q: %w; set one that the broker allows with kgo.SessionTimeout in Config.ClientOptions", g.AppID, err))
	case !retry.Transient(retry.Transaction(err)):
		g.fail(fmt.Errorf("cannot join group %q: %w", g.AppID, err))
	default:
		g.Log.Warn("joining the group again", "cause", err)
	}
}

// confirm returns an epoch in which the instance was in its group at some time during the
// call. The queries that ask while one heartbeat is under way share the next.
func (g *group) confirm(ctx context.Context) (epoch int, err error) {
	select {
	case <-ctx.Done():
		return 0, ctx.Err()
	case r := <-g.confirming.DoChan("", func() (any, error) {
		g.beating.Lock()
		defer g.beating.Unlock()
		g.confirming.Forget("") // whoever asks from now on needs a later one
		return g.heartbeat()
	}):
		epoch, _ = r.Val.(int)
		return epoch, r.Err
	}
}

// heartbeat counts a rebalance that has only begun as a success: the broker checks the
// member and its generation first, and no task moves until that generation ends.
func (g *group) heartbeat() (epoch int, err error) {
	ctx, cancel := context.WithTimeout(g.alive, 2*time.Second)
	defer cancel()
	now := g.observe()
	request := kmsg.NewPtrHeartbeatRequest()
	request.Group, request.InstanceID, request.MemberID, request.Generation = g.AppID, &g.id, now.MemberID, now.Generation
	response, err := request.RequestWith(ctx, g.env.client)
	if err == nil && response.ErrorCode != kerr.RebalanceInProgress.Code {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	return now.Epoch, err
}

// leave hands the tasks to the others at once. An instance that the user has named
// is expected back, so it keeps them, unless standbys are there to take over.
func (g *group) leave(members int) {
	if g.InstanceID != "" && (g.Standbys == 0 || members < 2) {
		return
	}
	g.mu.Lock()
	member := g.latest.MemberID
	g.mu.Unlock()
	leaveGroup(g.env, member)
}

// leaveGroup takes the instance out under a member id, or with none under whichever it has.
func leaveGroup(e *env, member string) {
	ctx, cancel := context.WithTimeout(context.Background(), kafka.CloseTimeout)
	defer cancel()
	request := kmsg.NewPtrLeaveGroupRequest()
	request.Group = e.AppID
	request.Members = []kmsg.LeaveGroupRequestMember{{MemberID: member, InstanceID: &e.id}}
	if _, err := request.RequestWith(ctx, e.client); err != nil {
		e.Log.Warn("could not leave the group; the others will take over when the session times out", "cause", err)
	}
}
