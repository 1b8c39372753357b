package runtime

import (
	"context"
	"slices"
	"time"

	"github.com/weirstreams/weir/internal/protocol/assign"
	"github.com/weirstreams/weir/internal/runtime/queryable"
)

// serveQueries lets queries read some stores, until the function that it returns is called.
func serveQueries(e *env, stores *queryable.Stores) (stop func()) {
	s := &queryable.Instance{
		Stores: stores, Self: queryable.Peer{ID: e.id, Address: e.Address},
		Partitions: e.topics.Partitions, KeyHeaders: &e.keyHeaders, Changelogs: map[string]string{},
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

// heartbeatTimeout bounds the heartbeat that queries wait for.
const heartbeatTimeout = 2 * time.Second

// heartbeats carries the requests of queries that must know whether the instance is
// still in its group.
type heartbeats chan chan heartbeatResult

type heartbeatResult struct {
	epoch int
	err   error
}

// confirm returns an epoch in which the instance was in its group at some time during the call.
func (h heartbeats) confirm(ctx context.Context) (epoch int, err error) {
	reply := make(chan heartbeatResult, 1)
	select {
	case h <- reply:
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	select {
	case r := <-reply:
		return r.epoch, r.err
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

// serve answers all who wait with one heartbeat, sent after they have asked.
func (h heartbeats) serve(alive context.Context, send func(context.Context) (epoch int, err error)) {
	for {
		var waiting []chan heartbeatResult
		select {
		case reply := <-h:
			waiting = append(waiting, reply)
		case <-alive.Done():
			return
		}
		for more := true; more; {
			select {
			case reply := <-h:
				waiting = append(waiting, reply)
			default:
				more = false
			}
		}
		ctx, cancel := context.WithTimeout(alive, heartbeatTimeout)
		epoch, err := send(ctx)
		cancel()
		for _, reply := range waiting {
			reply <- heartbeatResult{epoch, err}
		}
	}
}
