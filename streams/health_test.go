package streams

import (
	"strings"
	"testing"
	"time"

	"github.com/weirstreams/weir/internal/protocol/assign"
	"github.com/weirstreams/weir/internal/task"
)

func TestOnlyATurnThatNeverEndsIsAHang(t *testing.T) {
	in := &instance{alive: t.Context(), workers: make(chan struct{}, 1), group: &group{}}
	id := taskID{&task.Sub{Inputs: []task.Input{{Topic: "orders"}}}, 3}
	task, h := newTask(in, id, nil), newHealth()
	h.roster = &roster{duties: []duty{{taskID: id, role: assign.Active, task: task}}}
	after := func(d time.Duration) string {
		s := Status{Time: time.Now().Add(d)}
		h.fill(&s)
		return s.Unhealthy
	}

	task.takeWorker()
	if got := after(hangTime / 2); got != "" {
		t.Errorf("a slow turn gives %q", got)
	}
	if got := after(2 * hangTime); !strings.Contains(got, "task orders/3") {
		t.Errorf("an endless turn gives %q", got)
	}
	task.leaveWorker()
	if got := after(2 * hangTime); got != "" {
		t.Errorf("a task that waits gives %q", got)
	}
	h.saving.start()
	if got := after(2 * hangTime); !strings.Contains(got, "state directory") {
		t.Errorf("an endless write gives %q", got)
	}
}
