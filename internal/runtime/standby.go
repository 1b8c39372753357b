package runtime

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/weirstreams/weir/internal/protocol"
)

// A standby keeps the stores of a task that runs elsewhere up to date. It only
// reads, so nothing depends on its stopping in time.
type standby struct {
	cancel    context.CancelFunc
	done      chan struct{}
	following atomic.Pointer[restoration]
}

func startStandby(s *services, id protocol.TaskID, from *recovery) *standby {
	ctx, cancel := context.WithCancel(s.alive)
	b := &standby{cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(b.done)
		if err := b.run(ctx, s, id, from); err != nil && ctx.Err() == nil {
			s.fail(err)
		}
	}()
	return b
}

func (b *standby) run(ctx context.Context, s *services, id protocol.TaskID, from *recovery) error {
	if err := from.wait(ctx); err != nil {
		return err
	}
	r, err := openStores(ctx, s.restorer, id, from)
	if err != nil {
		return err
	}
	for _, c := range r.changelogs {
		c.queryable = s.queryable
		c.setQueryable(c.from >= c.end)
		defer c.setQueryable(false)
	}
	b.following.Store(r)
	r.keepUp(ctx)
	return nil
}

// current reports whether all the stores are keeping up.
func (b *standby) current() bool {
	r := b.following.Load()
	return r != nil && !slices.ContainsFunc(r.changelogs, func(c *changelog) bool { return !c.current() })
}
