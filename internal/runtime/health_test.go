package runtime

import (
	"strings"
	"testing"
	"time"

	"github.com/weirstreams/weir/internal/protocol"
	"github.com/weirstreams/weir/internal/protocol/assign"
	"github.com/weirstreams/weir/internal/task"
)

func TestOnlyATurnThatNeverEndsIsAHang(t *testing.T) {
	id := protocol.TaskID{Sub: &task.Sub{Inputs: []task.Input{{Topic: "orders"}}}, Partition: 3}
	r := newRunner(&services{env: &env{alive: t.Context()}, workers: make(chan struct{}, 1)}, id, 0, nil)
	h := &health{view: &assignmentView{tasks: []taskView{{TaskID: id, role: assign.Active, runner: r}}}}
	after := func(d time.Duration) string { return h.status(time.Now().Add(d)).Unhealthy }

	r.worker.acquire()
	if got := after(hangTime / 2); got != "" {
		t.Errorf("a slow turn gives %q", got)
	}
	if got := after(2 * hangTime); !strings.Contains(got, "task orders/3") {
		t.Errorf("an endless turn gives %q", got)
	}
	r.worker.release()
	if got := after(2 * hangTime); got != "" {
		t.Errorf("a task that waits gives %q", got)
	}
	h.saving.start()
	if got := after(2 * hangTime); !strings.Contains(got, "state directory") {
		t.Errorf("an endless write gives %q", got)
	}
}
