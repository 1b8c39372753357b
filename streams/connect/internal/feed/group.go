package feed

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/acl"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/streams/connect/internal/link"
)

// A group is the membership of the consumer group. Its client fetches nothing.
//
// The group is eager: each rebalance takes every partition back. A broker checks only
// the generation of a commit, and that proves ownership only if no claim outlives the
// generation that gave it.
type group struct {
	link        *link.Link
	client      *kgo.Client
	assignments chan *assignment

	ctx        context.Context
	fail       context.CancelCauseFunc
	disconnect context.CancelFunc
	polling    sync.WaitGroup
	current    *assignment // belongs to the client's callbacks, which never overlap
}

// An assignment is the instance's part in one generation.
type assignment struct {
	member     string
	generation int32
	partitions []int32

	// untilRevoked ends when the group asks for the partitions back, and untilLost when they are gone.
	untilLost, untilRevoked context.Context
	lose, revoke            context.CancelFunc
	done                    chan struct{}
}

// interrupted reports whether an error comes only of the assignment's having been lost.
func (a *assignment) interrupted(err error) bool {
	return a.untilLost.Err() != nil && errors.Is(err, context.Canceled)
}

// A balancer has a name for each target, since a broker admits no member that shares no balancer with the others.
type balancer struct {
	kgo.GroupBalancer
	target string
}

func (b balancer) ProtocolName() string {
	sum := sha256.Sum256([]byte(b.target))
	return fmt.Sprintf("weir-sink-%x", sum[:8])
}

var errForeignMembers = errors.New("members that write to another database or table, or are not sinks")

func join(ctx context.Context, l *link.Link, topic, target string, fail context.CancelCauseFunc) (_ *group, err error) {
	g := &group{link: l, assignments: make(chan *assignment), ctx: ctx, fail: fail}
	connected, disconnect := context.WithCancel(context.Background()) // outlasts ctx, in order to leave
	g.disconnect = disconnect
	g.client, err = kafka.NewClient(l.Options(
		kgo.ConsumerGroup(l.AppID), kgo.DisableAutoCommit(), kgo.Balancers(balancer{kgo.StickyBalancer(), target}),
		kgo.OnPartitionsAssigned(func(_ context.Context, client *kgo.Client, given map[string][]int32) { g.begin(client, given[topic]) }),
		kgo.OnPartitionsRevoked(func(context.Context, *kgo.Client, map[string][]int32) { g.end(false) }),
		kgo.OnPartitionsLost(func(context.Context, *kgo.Client, map[string][]int32) { g.end(true) }),
		kgo.WithHooks(g), kgo.WithContext(connected),
	)...)
	if err != nil {
		disconnect()
		return nil, err
	}
	g.client.PauseFetchTopics(topic)
	g.client.AddConsumeTopics(topic)
	g.polling.Go(func() {
		// Errors queue up for a poll, though the hook has dealt with them.
		for connected.Err() == nil {
			g.client.PollFetches(connected)
		}
	})
	return g, nil
}

func (g *group) begin(client *kgo.Client, partitions []int32) {
	a := &assignment{partitions: slices.Sorted(slices.Values(partitions)), done: make(chan struct{})}
	a.member, a.generation = client.GroupMetadata()
	a.untilLost, a.lose = context.WithCancel(g.ctx)
	a.untilRevoked, a.revoke = context.WithCancel(a.untilLost)
	select {
	case g.assignments <- a:
		g.current = a
	case <-g.ctx.Done():
	}
}

// end keeps the client from joining again until the sink has let go.
func (g *group) end(lost bool) {
	a := g.current
	if a == nil {
		return
	}
	if lost {
		a.lose()
	}
	a.revoke()
	<-a.done
	a.lose()
	g.current = nil
}

// OnGroupManageError implements kgo.HookGroupManageError.
func (g *group) OnGroupManageError(err error) {
	name := g.link.AppID
	switch {
	case g.ctx.Err() != nil:
	case errors.Is(err, kerr.InconsistentGroupProtocol):
		g.fail(fmt.Errorf("consumer group %q has %w; choose a new AppID, or stop them. One that was killed stays a member until its session times out", name, errForeignMembers))
	case errors.Is(err, kerr.InvalidSessionTimeout):
		g.fail(fmt.Errorf("cannot join group %q: %w; set one that the broker allows with kgo.SessionTimeout in Config.ClientOptions", name, err))
	case staleGeneration(err), retry.Transient(retry.Kafka(err)):
		g.link.Logger.Warn("joining the group again", "cause", err)
	default:
		g.fail(fmt.Errorf("cannot join group %q: %w", name, acl.Denied(err, acl.Group(name))))
	}
}

// staleGeneration reports whether the group has gone on to a generation without the one that asks.
func staleGeneration(err error) bool {
	return errors.Is(err, kerr.UnknownMemberID) || errors.Is(err, kerr.IllegalGeneration) || errors.Is(err, kerr.RebalanceInProgress)
}

func (g *group) leave() {
	ctx, cancel := context.WithTimeout(context.Background(), kafka.CloseTimeout)
	defer cancel()
	if err := g.client.LeaveGroupContext(ctx); err != nil {
		g.link.Logger.Debug("could not leave the group; the others will take over when the session times out", "cause", err)
	}
	g.disconnect()
	g.polling.Wait()
	g.client.Close()
}
