package streams

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirstreams/weir/internal/kafka/retry"
)

// hangTime is how long a turn of a task, or a write to the stores, may take before
// the instance counts as hung. Both are a matter of milliseconds.
const hangTime = 5 * time.Minute

// health is what an app knows of whether it is well.
type health struct {
	mu       sync.Mutex
	instance string
	stage    string // what Run is doing, while that is not its share of the work
	ended    string
	troubles map[string]error // by what is waited for
	roster   *roster

	saving stopwatch
}

func newHealth() *health {
	return &health{stage: "Run has not been called", troubles: map[string]error{}}
}

func (h *health) change(edit func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	edit()
}

// begin forgets all that an earlier run has said.
func (h *health) begin() {
	h.change(func() {
		h.stage, h.ended, h.roster = "opening the state directory", "", nil
		clear(h.troubles)
	})
}

func (h *health) enter(stage string) { h.change(func() { h.stage = stage }) }

func (h *health) end(err error) {
	h.change(func() {
		h.ended, h.roster = "stopped", nil
		if err != nil {
			h.ended += ": " + err.Error()
		}
	})
}

// waiting notes why the instance waits for something, or with nil that it no longer does.
func (h *health) waiting(what string, cause error) {
	h.change(func() {
		h.troubles[what] = cause
		if cause == nil {
			delete(h.troubles, what)
		}
	})
}

// persist is retry.Do, and the app is not ready from the first failure until it returns.
func (a *App) persist(ctx context.Context, what string, try func(context.Context) error) error {
	defer a.health.waiting(what, nil)
	return retry.Do(ctx, a.config.Logger, what, func(ctx context.Context) error {
		err := try(ctx)
		a.health.waiting(what, err)
		return err
	})
}

// committed moves all tasks on at once. Seen half way, a commit that passes work from
// one to another could look as if none were left.
func (h *health) committed(sealed []report) {
	h.change(func() {
		for _, r := range sealed {
			r.task.pending = r.work.Pending
			for _, feed := range r.task.feeds {
				feed.committed.Store(r.work.Checkpoint.Offsets[feed.topic])
			}
		}
	})
}

func (h *health) share() *roster {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.roster
}

func (h *health) fill(s *Status) {
	h.mu.Lock()
	defer h.mu.Unlock()
	s.Instance, s.Tasks = h.instance, h.roster.statuses()
	s.Unhealthy = cmp.Or(h.ended, h.saving.hung(s.Time, "a write to the state directory"), h.roster.hung(s.Time))
	s.NotReady = cmp.Or(s.Unhealthy, h.trouble(), h.stage, h.roster.unready())
	s.CaughtUp = s.NotReady == "" && !slices.ContainsFunc(s.Tasks, hasWork)
}

func (h *health) trouble() string {
	if len(h.troubles) == 0 {
		return ""
	}
	what := slices.Min(slices.Collect(maps.Keys(h.troubles)))
	return fmt.Sprintf("waiting for %s: %v", what, h.troubles[what])
}

// A stopwatch lets other goroutines see how long something has been taking.
type stopwatch struct{ since atomic.Pointer[time.Time] }

func (w *stopwatch) start() { w.since.Store(new(time.Now())) }

// stop returns the time since the start.
func (w *stopwatch) stop() time.Duration { return time.Since(*w.since.Swap(nil)) }

func (w *stopwatch) hung(now time.Time, what string) string {
	if since := w.since.Load(); since != nil && now.Sub(*since) > hangTime {
		return fmt.Sprintf("%s has not returned in %v", what, now.Sub(*since).Round(time.Second))
	}
	return ""
}
