package runtime

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirstreams/weir/internal/protocol"
	"github.com/weirstreams/weir/internal/task"
)

// hangTime is how long a turn of a task, or a write to the stores, may take before
// the instance counts as hung. Both are a matter of milliseconds.
const hangTime = 5 * time.Minute

// health is what an app knows of whether it is well.
type health struct {
	mu       sync.Mutex
	instance string
	stage    string // what Run is doing, while that is not its tasks
	ended    string
	troubles map[string]error // by what is waited for; nil before the first run
	view     *assignmentView
	changing *ChangeStatus // nil if nothing is due
	saving   stopwatch
}

func (h *health) change(edit func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	edit()
}

// begin forgets all that an earlier run has said.
func (h *health) begin() {
	h.change(func() {
		h.stage, h.ended, h.view, h.changing = "opening the state directory", "", nil, nil
		h.troubles = map[string]error{}
	})
}

func (h *health) enter(stage string) { h.change(func() { h.stage = stage }) }

func (h *health) end(err error) {
	h.change(func() {
		h.ended, h.view = "stopped", nil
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

// committed moves all tasks on at once. Seen half way, a commit that passes work from
// one to another could look as if none were left.
func (h *health) committed(work []protocol.Sealed) {
	latest := map[protocol.TaskID]*task.Work{}
	for _, s := range work {
		latest[s.Task] = s.Work
	}
	h.change(func() {
		for _, t := range h.view.all() {
			if w := latest[t.TaskID]; w != nil {
				t.runner.pending = w.Pending
				t.runner.replayer.committed.Store(new(w.Checkpoint.Replays))
				for _, feed := range t.feeds() {
					feed.committed.Store(w.Checkpoint.Offsets[feed.Topic])
				}
			}
		}
	})
}

func (h *health) assignment() *assignmentView {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.view
}

func (h *health) status(now time.Time) Status {
	h.mu.Lock()
	defer h.mu.Unlock()
	s := Status{Instance: h.instance, Unhealthy: cmp.Or(h.ended, h.saving.hung(now, "a write to the state directory"), h.view.hung(now))}
	s.NotReady = cmp.Or(s.Unhealthy, h.trouble(), h.stage, h.view.unready())
	if h.changing != nil && h.ended == "" {
		s.Change = new(*h.changing)
		s.Change.Work = h.view.progress()
		if s.Change.Displaced {
			s.NotReady = cmp.Or(s.Unhealthy, h.trouble())
		} else if s.Change.Building {
			// A rolling deployment then keeps the last generation until this one serves.
			s.NotReady = cmp.Or(s.NotReady, "this generation has yet to take over")
		}
	}
	if h.troubles == nil {
		s.NotReady = "Run has not been called"
	}
	for _, t := range h.view.all() {
		s.Tasks = append(s.Tasks, t.status())
	}
	return s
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
