package streams

import (
	"context"
	"slices"
	"sync/atomic"
)

// A standby keeps the stores of a task that runs elsewhere up to date. It only
// reads, so nothing depends on its stopping in time.
type standby struct {
	cancel    context.CancelFunc
	done      chan struct{}
	following atomic.Pointer[restoration]
}

func (in *instance) startStandby(id taskID, s *survey) *standby {
	ctx, cancel := context.WithCancel(in.alive)
	b := &standby{cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(b.done)
		if err := b.run(ctx, in, id, s); err != nil && ctx.Err() == nil {
			in.fail(err)
		}
	}()
	return b
}

func (b *standby) run(ctx context.Context, in *instance, id taskID, s *survey) error {
	if err := s.wait(ctx); err != nil {
		return err
	}
	r, err := in.openStores(ctx, id, s)
	if err == nil {
		defer r.shelve()()
		b.following.Store(r)
		r.keepUp(ctx)
	}
	return err
}

// current reports whether all the stores are keeping up.
func (b *standby) current() bool {
	r := b.following.Load()
	return r != nil && !slices.ContainsFunc(r.tails, func(t *tail) bool { return !t.current() })
}

func (in *instance) stopStandbys(match func(taskID) bool) {
	for id, b := range in.standbys {
		if match(id) {
			b.cancel()
		}
	}
	for id, b := range in.standbys {
		if match(id) {
			<-b.done
			delete(in.standbys, id)
		}
	}
}
