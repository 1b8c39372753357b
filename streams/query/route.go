package query

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/weirstreams/weir/internal/runtime/queryable"
)

// A router takes each request to the instances that have its partitions.
type router struct {
	localStore
	peers    peerClient
	instance func() (*queryable.Instance, error)
	timeout  time.Duration
	stale    bool
}

// ask returns a page for each of a request's partitions, or none at all. It asks the
// instances at once, and each for all that it has.
func (r *router) ask(ctx context.Context, s *queryable.Instance, q request) (pages []page, err error) {
	q.Stale, q.Large = r.stale, largeGroup
	left := map[int32][]queryable.Peer{}
	for _, partition := range q.Partitions {
		left[partition] = r.candidates(s, partition)
		if len(left[partition]) == 0 {
			return nil, queryable.Retry("partition %d is moving or being restored", partition)
		}
	}
	for len(left) > 0 {
		calls := r.callFirst(ctx, s, q, left)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		for _, c := range calls {
			pages = append(pages, c.pages...)
			for _, partition := range c.partitions {
				left[partition] = left[partition][1:]
				if c.err == nil {
					delete(left, partition)
				} else if len(left[partition]) == 0 {
					return nil, c.err
				}
			}
		}
	}
	return pages, nil
}

// candidates lists the instances that may answer for a partition, best first.
func (r *router) candidates(s *queryable.Instance, partition int32) (peers []queryable.Peer) {
	if s.Has(queryable.StorePartition{Store: r.spec.Store, Partition: partition}, r.stale) {
		peers = append(peers, s.Self)
		if !r.stale {
			return peers
		}
	}
	if r.spec.Global {
		return peers
	}
	owner, others := s.Hosts(r.spec.Store, partition)
	if !r.stale {
		others = nil
	}
	if owner != nil {
		others = slices.Insert(others, 0, *owner)
	}
	return append(peers, slices.DeleteFunc(others, func(p queryable.Peer) bool { return p.ID == s.Self.ID })...)
}

// A call is one instance's part in a request.
type call struct {
	partitions []int32
	pages      []page
	err        error
}

func (r *router) callFirst(ctx context.Context, s *queryable.Instance, q request, candidates map[int32][]queryable.Peer) map[queryable.Peer]*call {
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	calls := map[queryable.Peer]*call{}
	for partition, peers := range candidates {
		if calls[peers[0]] == nil {
			calls[peers[0]] = &call{}
		}
		calls[peers[0]].partitions = append(calls[peers[0]].partitions, partition)
	}
	var others sync.WaitGroup
	for peer, c := range calls {
		if peer != s.Self {
			others.Go(func() { c.pages, c.err = r.call(ctx, s, peer, q, c.partitions) })
		}
	}
	if c := calls[s.Self]; c != nil {
		c.pages, c.err = r.call(ctx, s, s.Self, q, c.partitions)
	}
	others.Wait()
	return calls
}

func (r *router) call(ctx context.Context, s *queryable.Instance, peer queryable.Peer, q request, partitions []int32) (pages []page, err error) {
	q.Partitions = partitions
	if peer == s.Self {
		pages, err = r.answer(ctx, s, &q)
	} else if pages, err = r.peers.forward(ctx, s, peer, &q); err != nil {
		err = fmt.Errorf("instance %q: %w", peer.ID, err)
	}
	if err != nil && ctx.Err() != nil && !errors.Is(err, ErrRetry) {
		err = queryable.Retry("instance %q took over %v, which is Config.Timeout", peer.ID, r.timeout)
	}
	if err != nil {
		return nil, err
	}
	for i, p := range pages {
		for j := range p.Rows {
			p.Rows[j].partition = partitions[i]
		}
	}
	return pages, nil
}
