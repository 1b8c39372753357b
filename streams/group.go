package streams

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/internal/protocol/assign"
)

// A group is the instance's membership of the app's consumer group. Its client
// fetches nothing. The fetcher does that, from positions that the checkpoints
// give, so that no rebalance can move a position behind a task's back.
type group struct {
	in     *instance
	client *kgo.Client

	received orders // by the client, which hands them to the loop

	// These belong to the instance's loop.
	assigned map[topicPartition]bool
	orders   orders
	held     int // the tenure in which the running tasks were assigned

	mu     sync.Mutex
	latest membership
}

// A membership is what the instance is in the group at one time.
type membership struct {
	member     string
	generation int32

	// Tenure changes when the instance is found to have missed a generation. The
	// broker checks membership and not ownership, and in a generation without its
	// claims the instance's tasks may have been another's.
	tenure int
}

// A rebalance is a change to what the group has assigned.
type rebalance struct {
	partitions map[string][]int32
	gained     bool
	orders     orders // with what is gained
	lost       bool   // the instance is out of the group, and cannot commit
	done       chan struct{}
}

func (in *instance) join() error {
	g := &group{in: in, assigned: map[topicPartition]bool{}}
	in.group = g
	if err := in.publishStandings(); err != nil {
		return err
	}
	var inputs []string
	for _, sub := range in.plan.Subs {
		for _, input := range sub.Inputs {
			inputs = append(inputs, input.Topic)
		}
	}
	balancer := newBalancer(&in.config, in.plan.Subs, in.topics.Partitions)
	balancer.report, balancer.obey = g.report, func(o orders) { g.received = o }
	var first sync.Once
	var err error
	g.client, err = kgo.NewClient(in.config.clientOptions(
		kgo.ConsumerGroup(in.config.AppID), kgo.InstanceID(in.id), kgo.DisableAutoCommit(),
		kgo.Balancers(balancer),
		kgo.OnPartitionsAssigned(func(_ context.Context, client *kgo.Client, partitions map[string][]int32) {
			g.tell(rebalance{partitions: partitions, gained: true, orders: g.received})
			// A restarted static member is given its old assignment without the
			// balancer having run, though its topology or its disk may have changed.
			first.Do(client.ForceRebalance)
		}),
		kgo.OnPartitionsRevoked(func(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
			if len(partitions) > 0 {
				g.tell(rebalance{partitions: partitions})
			}
		}),
		kgo.OnPartitionsLost(func(context.Context, *kgo.Client, map[string][]int32) { g.tell(rebalance{lost: true}) }),
		kgo.WithHooks(g),
		kgo.WithContext(in.alive), // or a stop would wait for a round of joins to end
	)...)
	if err != nil {
		return err
	}
	g.client.PauseFetchTopics(inputs...)
	g.client.AddConsumeTopics(inputs...)
	in.background.Go(g.vouchForQueries)
	in.background.Go(func() {
		// Errors queue up for a poll, though the hook has dealt with them.
		for in.alive.Err() == nil && !g.client.PollFetches(in.alive).IsClientClosed() {
			continue
		}
	})
	return nil
}

// tell blocks until the loop has acted. The client does not rejoin before then,
// so nobody else is given a task that this instance might still commit.
func (g *group) tell(r rebalance) {
	r.done = make(chan struct{})
	select {
	case g.in.rebalances <- r:
		<-r.done
	case <-g.in.alive.Done():
	}
}

// report is asked for before each join, so no generation that the instance takes
// part in goes unobserved, even one whose assignment it never gets. It must not
// wait for the loop, as no heartbeats go out meanwhile.
func (g *group) report() map[assign.Task]assign.Standing {
	g.observe()
	return *g.in.standings.Load()
}

func (g *group) observe() membership {
	g.mu.Lock()
	defer g.mu.Unlock()
	was := g.latest
	member, generation := g.client.GroupMetadata()
	if member != was.member || generation != was.generation && generation != was.generation+1 {
		was.tenure++
	}
	g.latest = membership{member, generation, was.tenure}
	return g.latest
}

// OnGroupManageError implements kgo.HookGroupManageError.
func (g *group) OnGroupManageError(err error) {
	switch {
	case g.in.alive.Err() != nil:
	case errors.Is(err, kerr.FencedInstanceID):
		g.in.fail(fmt.Errorf("instance %q: %w; give each its own InstanceID and state directory, and do not copy one", g.in.id, ErrFenced))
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
	tenure := g.observe().tenure
	continuous, g.held = !r.lost && tenure == g.held, tenure
	if r.lost {
		clear(g.assigned)
	}
	if r.lost || r.gained {
		g.orders = r.orders
	}
	for topic, partitions := range r.partitions {
		for _, partition := range partitions {
			g.assigned[topicPartition{topic, partition}] = r.gained
		}
	}
	return continuous
}

// credentials returns what the running tasks' work may be committed under.
func (g *group) credentials() (member string, generation int32, err error) {
	now := g.observe()
	if now.member == "" || now.tenure != g.held {
		return "", 0, errors.New("the instance has dropped out of its group")
	}
	return now.member, now.generation, nil
}

func (g *group) owns(id taskID) bool {
	for _, input := range g.in.inputsOf(id) {
		if !g.assigned[topicPartition{input.Topic, id.partition}] {
			return false
		}
	}
	return true
}

// role returns what the instance is to do for a task, if anything.
func (g *group) role(id taskID) assign.Role {
	switch role := g.orders.Roles[id.name()]; {
	case g.owns(id):
		return assign.Active
	case role != assign.Active && len(id.sub.Stores) > 0 || role == assign.Incoming:
		return role
	}
	return ""
}

// leave hands the tasks to the others at once. An instance that the user has named
// is expected back, so it keeps them, unless standbys are there to take over.
func (g *group) leave(fenced bool) {
	g.client.Close() // which does not make a static member leave
	if fenced || g.in.config.InstanceID != "" && (g.in.config.Standbys == 0 || g.orders.Members < 2) {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), partingTimeout)
	defer cancel()
	g.mu.Lock()
	member := g.latest.member
	g.mu.Unlock()
	request := kmsg.NewPtrLeaveGroupRequest()
	request.Group = g.in.config.AppID
	request.Members = []kmsg.LeaveGroupRequestMember{{MemberID: member, InstanceID: &g.in.id}}
	if _, err := request.RequestWith(ctx, g.in.client); err != nil {
		g.in.log.Warn("could not leave the group; the others will take over when the session times out", "cause", err)
	}
}
