package queryable

import (
	"context"
	"errors"
	"sync"

	"github.com/weirstreams/weir/state"
)

// A Role is the way in which an instance has a store.
type Role int

// The roles.
const (
	Owned   Role = iota + 1 // its task runs here, unless the group has moved on unnoticed
	Standby                 // it follows the changelog, and stands at the end of a transaction
	Global
)

// A StorePartition is one partition of a store.
type StorePartition struct {
	Store     string
	Partition int32
}

// A Replica is a store that may be read.
type Replica struct {
	Store *state.Store
	Role  Role
	Epoch int // in which an Owned one was assigned
}

// Stores are those that may be read. One is removed before it is aborted,
// replayed in part or emptied. That waits for no reader, as each has its own snapshot.
type Stores struct {
	confirm func(context.Context) (epoch int, err error)

	closed  context.Context
	close   context.CancelFunc
	readers sync.WaitGroup

	mu       sync.RWMutex
	replicas map[StorePartition]Replica
}

// NewStores returns an empty set. Confirm returns an epoch in which the instance was in
// its group at some time during the call; it is needed only for Owned replicas.
func NewStores(confirm func(context.Context) (epoch int, err error)) *Stores {
	s := &Stores{confirm: confirm, replicas: map[StorePartition]Replica{}}
	s.closed, s.close = context.WithCancel(context.Background())
	return s
}

// Add lets a store be read.
func (s *Stores) Add(at StorePartition, c Replica) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.replicas[at] = c
}

// Remove ends that.
func (s *Stores) Remove(at StorePartition) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.replicas, at)
}

// Close ends the reads under way, and returns once the DB may be closed.
func (s *Stores) Close() {
	s.mu.Lock()
	s.close()
	s.mu.Unlock()
	s.readers.Wait()
}

// Has reports whether a store may be read, as things stand.
func (s *Stores) Has(at StorePartition, stale bool) bool {
	_, err := s.replica(at, stale)
	return err == nil
}

func (s *Stores) replica(at StorePartition, stale bool) (Replica, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.find(at, stale)
}

func (s *Stores) find(at StorePartition, stale bool) (Replica, error) {
	c, ok := s.replicas[at]
	if !ok || c.Role == Standby && !stale || s.closed.Err() != nil {
		return c, Retry("partition %d is moving or being restored", at.Partition)
	}
	return c, nil
}

// A Read is of the keys with some prefix, in some partitions of a store.
type Read struct {
	Store      string
	Partitions []int32
	Prefix     []byte
	Stale      bool
}

// Read calls visit with a snapshot of each partition, in turn. Unless the read is Stale,
// that of an Owned store has all that Kafka had committed when the call began. Visit
// must return soon after its context ends.
func (s *Stores) Read(ctx context.Context, r Read, visit func(context.Context, *state.Snapshot) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.closed, cancel)()
	confirm := sync.OnceValues(func() (int, error) { return s.confirm(ctx) })
	for _, partition := range r.Partitions {
		at := StorePartition{r.Store, partition}
		c, err := s.replica(at, r.Stale)
		if err == nil && c.Role == Owned && !r.Stale {
			err = c.awaitCurrent(ctx, r.Prefix, confirm)
		}
		if err == nil {
			err = s.visit(ctx, at, c, visit)
		}
		switch {
		case err == nil:
		case s.closed.Err() != nil:
			return Retry("the stores are closing")
		case errors.Is(err, state.ErrCorrupt):
			return Retry("%w", err)
		default:
			return err
		}
	}
	return nil
}

// awaitCurrent rules out the two ways in which an owner can lack what Kafka has. It may
// have been replaced unawares, which only the coordinator knows: a lease would not do,
// as a restarted twin takes over at once. And it learns of its own commit only after
// the broker has made it, and never if the answer is lost.
func (c Replica) awaitCurrent(ctx context.Context, prefix []byte, confirm func() (int, error)) error {
	inFlight := c.Store.InFlight(prefix)
	epoch, err := confirm()
	switch {
	case err != nil:
		return Retry("the owner cannot make sure that it still is one: %w", err)
	case epoch != c.Epoch:
		return Retry("the group has gone on without the owner")
	case inFlight == nil:
		return nil
	}
	select {
	case <-inFlight:
		return nil
	case <-ctx.Done():
		return Retry("a commit that changes the rows has yet to end")
	}
}

func (s *Stores) visit(ctx context.Context, at StorePartition, c Replica, visit func(context.Context, *state.Snapshot) error) error {
	p, err := s.snapshot(at, c)
	if err != nil {
		return err
	}
	defer s.readers.Done()
	defer p.Release()
	return visit(ctx, p)
}

func (s *Stores) snapshot(at StorePartition, expected Replica) (*state.Snapshot, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if c, err := s.find(at, true); err != nil || c != expected {
		return nil, Retry("partition %d has just moved", at.Partition)
	}
	p, err := expected.Store.Snapshot()
	if err == nil {
		s.readers.Add(1)
	}
	return p, err
}
