package runtime

import (
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weirstreams/weir/internal/protocol"
	"github.com/weirstreams/weir/internal/protocol/assign"
	"github.com/weirstreams/weir/internal/task"
)

// Status is the runtime's part of streams.Status, which explains the fields.
type Status struct {
	Instance, Unhealthy, NotReady string

	Tasks   []TaskStatus
	Members []Member
	Change  *ChangeStatus // nil if nothing is due
}

// A ChangeStatus is how the work stands that the manifest has due.
type ChangeStatus struct {
	Stage, Stages int
	Waiting       string
	Work          []task.Progress

	Displaced bool // it waits for another release to stop
	Building  bool // it is a generation that does not serve yet
}

// A TaskStatus is a task that the instance runs, or keeps a copy of.
type TaskStatus struct {
	assign.Task
	Active, Current bool
	Pending         task.Pending
	Watermarks      []task.StepWatermark
	Replays         []ReplayStatus

	Inputs   []Progress // by topic, in offsets
	Restores []Progress // by store, from where it stood
}

// Progress is how far a task has come through a log.
type Progress struct {
	Name      string
	Done, End int64
}

// An assignmentView is the instance's tasks, for other goroutines to look at. The loop
// publishes a new one whenever they have changed. A nil one is empty.
type assignmentView struct {
	tasks   []taskView
	inGroup bool

	// wasReady is set once the standbys have caught up. One that falls behind for a
	// moment after that does not make the instance unready.
	wasReady atomic.Bool
}

func (v *assignmentView) all() []taskView {
	if v == nil {
		return nil
	}
	return v.tasks
}

// progress adds up the tasks' scans and backfills.
func (v *assignmentView) progress() (all []task.Progress) {
	for _, t := range v.all() {
		if t.runner == nil || t.runner.work.Load() == nil {
			continue
		}
		for _, p := range *t.runner.work.Load() {
			if i := slices.IndexFunc(all, func(other task.Progress) bool { return other.What == p.What }); i >= 0 {
				all[i].Done, all[i].Total = all[i].Done+p.Done, all[i].Total+p.Total
			} else {
				all = append(all, p)
			}
		}
	}
	return all
}

func (v *assignmentView) wake() {
	for _, t := range v.all() {
		if t.runner != nil {
			t.runner.wake.send()
		}
	}
}

// unready says why the instance is not doing all that it is assigned, if it is not.
func (v *assignmentView) unready() string {
	if v == nil || !v.inGroup {
		return "joining the group"
	}
	for _, t := range v.tasks {
		if t.runner != nil {
			if cause := t.runner.outage.Load(); cause != nil {
				return fmt.Sprintf("waiting for the Schema Registry: %v", *cause)
			}
		}
		switch restores := t.restores(); {
		case t.role != assign.Active && v.wasReady.Load():
		case len(restores) > 0:
			return fmt.Sprintf("task %v is restoring store %q: %d%%", t.TaskID, restores[0].Name, 100*restores[0].Done/restores[0].End)
		case t.role == assign.Warming || t.role == assign.Incoming:
			return fmt.Sprintf("task %v has yet to be handed over", t.TaskID)
		case !t.current():
			return fmt.Sprintf("task %v has yet to catch up", t.TaskID)
		}
	}
	return ""
}

func (v *assignmentView) hung(now time.Time) string {
	for _, t := range v.all() {
		if t.runner == nil {
			continue
		}
		if why := t.runner.worker.turn.hung(now, "a function or a read of the disk"); why != "" {
			return fmt.Sprintf("task %v: %s", t.TaskID, why)
		}
	}
	return ""
}

// A taskView has a runner if the role is Active, and otherwise a standby if there are stores.
type taskView struct {
	protocol.TaskID
	role    assign.Role
	runner  *runner
	standby *standby
}

// current reports whether the instance has the task's state as it is now.
func (t taskView) current() bool {
	if t.runner != nil {
		return t.runner.running.Load() && t.runner.ctx.Err() == nil
	}
	return t.standby != nil && t.standby.current()
}

func (t taskView) status() TaskStatus {
	s := TaskStatus{Task: t.Name(), Active: t.role == assign.Active, Current: t.current(), Restores: t.restores()}
	for _, feed := range t.feeds() {
		end := max(feed.end.Load(), t.runner.backpressure.end(feed.TopicPartition)) // which no fetch may have shown yet
		s.Inputs = append(s.Inputs, Progress{feed.Topic, feed.committed.Load(), end})
	}
	if len(s.Inputs) > 0 {
		s.Pending, s.Replays = t.runner.pending, t.runner.replayer.status()
		if watermarks := t.runner.watermarks.Load(); watermarks != nil {
			s.Watermarks = *watermarks
		}
	}
	return s
}

// feeds returns those of a task that has recovered, after which they do not change.
func (t taskView) feeds() []*feed {
	if t.runner == nil || !t.runner.running.Load() {
		return nil
	}
	return t.runner.inputs.feeds
}

func (t taskView) restores() (restores []Progress) {
	var r *restoration
	if t.runner != nil {
		r = t.runner.restoring.Load()
	} else if t.standby != nil {
		r = t.standby.following.Load()
	}
	if r == nil {
		return nil
	}
	for _, c := range r.changelogs {
		if next := c.next.Load(); next < c.end {
			restores = append(restores, Progress{c.name, next - c.from, c.end - c.from})
		}
	}
	return restores
}
