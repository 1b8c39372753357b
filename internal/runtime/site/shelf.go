package site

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

// A Slot is one partition of a store.
type Slot struct {
	Store     string
	Partition int32
}

// A Copy is a store that may be read.
type Copy struct {
	Store  *state.Store
	Role   Role
	Tenure int // in which an Owned one was assigned
}

// A Shelf holds the stores that may be read. One is taken off before it is aborted,
// replayed in part or emptied. That waits for no reader, as each has its own picture.
type Shelf struct {
	vouch func(context.Context) (tenure int, err error)

	closed  context.Context
	close   context.CancelFunc
	readers sync.WaitGroup

	mu     sync.RWMutex
	copies map[Slot]Copy
}

// NewShelf returns an empty shelf. Vouch returns a tenure in which the instance was in
// its group at some time during the call; it is needed only for Owned copies.
func NewShelf(vouch func(context.Context) (tenure int, err error)) *Shelf {
	s := &Shelf{vouch: vouch, copies: map[Slot]Copy{}}
	s.closed, s.close = context.WithCancel(context.Background())
	return s
}

// Put lets a store be read.
func (s *Shelf) Put(at Slot, c Copy) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.copies[at] = c
}

// Take ends that.
func (s *Shelf) Take(at Slot) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.copies, at)
}

// Close ends the reads under way, and returns once the DB may be closed.
func (s *Shelf) Close() {
	s.mu.Lock()
	s.close()
	s.mu.Unlock()
	s.readers.Wait()
}

// Has reports whether a store may be read, as things stand.
func (s *Shelf) Has(at Slot, stale bool) bool {
	_, err := s.copyOf(at, stale)
	return err == nil
}

func (s *Shelf) copyOf(at Slot, stale bool) (Copy, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.find(at, stale)
}

func (s *Shelf) find(at Slot, stale bool) (Copy, error) {
	c, ok := s.copies[at]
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

// Read calls visit with a picture of each partition, in turn. Unless the read is Stale,
// that of an Owned store has all that Kafka had committed when the call began. Visit
// must return soon after its context ends.
func (s *Shelf) Read(ctx context.Context, r Read, visit func(context.Context, *state.Snapshot) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.closed, cancel)()
	vouch := sync.OnceValues(func() (int, error) { return s.vouch(ctx) })
	for _, partition := range r.Partitions {
		at := Slot{r.Store, partition}
		c, err := s.copyOf(at, r.Stale)
		if err == nil && c.Role == Owned && !r.Stale {
			err = c.awaitCurrent(ctx, r.Prefix, vouch)
		}
		if err == nil {
			err = s.show(ctx, at, c, visit)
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
func (c Copy) awaitCurrent(ctx context.Context, prefix []byte, vouch func() (int, error)) error {
	landing := c.Store.InFlight(prefix)
	tenure, err := vouch()
	switch {
	case err != nil:
		return Retry("the owner cannot make sure that it still is one: %w", err)
	case tenure != c.Tenure:
		return Retry("the group has gone on without the owner")
	case landing == nil:
		return nil
	}
	select {
	case <-landing:
		return nil
	case <-ctx.Done():
		return Retry("a commit that changes the rows has yet to end")
	}
}

func (s *Shelf) show(ctx context.Context, at Slot, c Copy, visit func(context.Context, *state.Snapshot) error) error {
	p, err := s.picture(at, c)
	if err != nil {
		return err
	}
	defer s.readers.Done()
	defer p.Release()
	return visit(ctx, p)
}

func (s *Shelf) picture(at Slot, expected Copy) (*state.Snapshot, error) {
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
