package runtime

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/protocol/assign"
	"github.com/weirstreams/weir/internal/runtime/queryable"
)

// A Member is one instance in the app's group.
type Member struct {
	ID, Address     string
	Active, Standby []assign.Task
}

// A directory says which instance has which tasks. It is read from the group's
// coordinator, which has every member's subscription and assignment. Were the leader to
// send it to each member, a large group would outgrow the one record that Kafka
// keeps it in, and could no longer rebalance.
//
// It may lag, so it only says whom to ask. Each instance answers for itself.
type directory struct {
	members atomic.Pointer[[]Member] // which never change

	mu     sync.Mutex
	cancel context.CancelFunc // ends the reading under way
}

// list returns the group as of the last rebalance, ordered by ID, or nil while this
// instance is in none.
func (d *directory) list() []Member {
	if members := d.members.Load(); members != nil {
		return *members
	}
	return nil
}

// supersede keeps the reading under way from taking effect. If the instance has left
// its group, what was read before goes too.
func (d *directory) supersede(next context.CancelFunc) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.cancel != nil {
		d.cancel()
	}
	d.cancel = next
	if next == nil {
		d.members.Store(nil)
	}
}

func (d *directory) forget() { d.supersede(nil) }

// refresh reads it in the background, after a rebalance.
func (d *directory) refresh(e *env) {
	ctx, cancel := context.WithCancel(e.alive)
	d.supersede(cancel)
	e.background.Go(func() {
		defer cancel()
		var members []Member
		err := retry.Do(ctx, e.Log, "the list of instances", func(ctx context.Context) (err error) {
			members, err = listMembers(ctx, e)
			return err
		})
		d.mu.Lock()
		defer d.mu.Unlock()
		switch {
		case ctx.Err() != nil:
		case err != nil:
			e.Log.Warn("cannot list the instances, so no query will be forwarded", "cause", err)
			d.members.Store(nil)
		default:
			d.members.Store(&members)
		}
	})
}

func listMembers(ctx context.Context, e *env) (members []Member, err error) {
	// A rebalance does not cancel the request, which would cost others the connection.
	asking, cancel := context.WithTimeout(e.alive, requestTimeout)
	defer cancel()
	group, err := kafka.DescribeGroup(asking, e.client, e.AppID)
	if err != nil {
		return nil, err
	}
	if group.State != "Stable" {
		<-ctx.Done() // the next rebalance has begun, and its end starts another reading
		return nil, ctx.Err()
	}
	for _, described := range group.Members {
		members = append(members, memberOf(&described))
	}
	slices.SortFunc(members, func(a, b Member) int { return cmp.Compare(a.ID, b.ID) })
	return members, nil
}

// memberOf gives a member whose format is too new no address and no tasks.
func memberOf(described *kmsg.DescribeGroupsResponseGroupMember) Member {
	m := Member{ID: *cmp.Or(described.InstanceID, &described.MemberID)}
	s, subscribed := parseSubscription(described.ProtocolMetadata)
	a, assigned := parseAssignment(described.MemberAssignment)
	if !subscribed || !assigned {
		return m
	}
	m.Address = s.Address
	byName := func(a, b assign.Task) int {
		return cmp.Or(cmp.Compare(a.Sub, b.Sub), cmp.Compare(a.Partition, b.Partition))
	}
	for _, t := range slices.SortedFunc(maps.Keys(a.Roles), byName) {
		if a.Roles[t] == assign.Active {
			m.Active = append(m.Active, t)
		} else if slices.ContainsFunc(s.Subs, func(sub assign.Sub) bool { return sub.Stateful && slices.Index(sub.Inputs, t.Sub) == 0 }) {
			m.Standby = append(m.Standby, t)
		}
	}
	return m
}

// serveQueries lets queries read some stores, until the function that it returns is called.
func serveQueries(e *env, stores *queryable.Stores) (stop func()) {
	s := &queryable.Instance{
		Stores: stores, Self: queryable.Peer{ID: e.id, Address: e.Address},
		Partitions: e.topics.Partitions, Placements: &e.placements, Changelogs: map[string]string{}, Places: map[string]plan.Place{},
	}
	for _, table := range e.Plan.Graph.Tables(e.AppID) {
		s.Places[table.Name] = table.Place
	}
	subs := map[string]string{}
	for _, sub := range e.Plan.Subs {
		for _, store := range sub.Stores {
			subs[store.Name], s.Changelogs[store.Name] = sub.Name(), e.changelogID(store)
		}
	}
	s.Hosts = func(store string, partition int32) (owner *queryable.Peer, standbys []queryable.Peer) {
		t := assign.Task{Sub: subs[store], Partition: partition}
		for _, member := range e.directory.list() {
			if peer := (queryable.Peer{ID: member.ID, Address: member.Address}); slices.Contains(member.Active, t) {
				owner = &peer
			} else if slices.Contains(member.Standby, t) {
				standbys = append(standbys, peer)
			}
		}
		return owner, standbys
	}
	e.Queries.Running.Store(s)
	return func() {
		e.Queries.Running.Store(nil)
		s.Close()
	}
}
