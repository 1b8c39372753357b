package streams

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/weirstreams/weir/internal/protocol/assign"
)

// A roster is the instance's share of the work, for other goroutines to look at.
// The loop posts a new one whenever it has started tasks. A nil one is empty.
type roster struct {
	duties  []duty
	inGroup bool

	// settled is set once the standbys have caught up. One that falls behind for a
	// moment after that does not make the instance unready.
	settled atomic.Bool
}

// A duty has a task if the role is Active, and otherwise a standby if there are stores.
type duty struct {
	taskID
	role    assign.Role
	task    *activeTask
	standby *standby
}

func (in *instance) postRoster() {
	r := &roster{inGroup: in.group.orders.Members > 0}
	for id := range in.allTasks() {
		if role := in.group.role(id); role != "" {
			r.duties = append(r.duties, duty{id, role, in.tasks[id], in.standbys[id]})
		}
	}
	in.health.change(func() { in.health.roster = r })
}

func (r *roster) all() []duty {
	if r == nil {
		return nil
	}
	return r.duties
}

func (d *duty) String() string { return fmt.Sprintf("task %s/%d", d.sub.Name(), d.partition) }

func (d *duty) current() bool {
	if d.task != nil {
		return d.task.running.Load() && d.task.ctx.Err() == nil
	}
	return d.standby != nil && d.standby.current()
}

// unready says why the instance is not doing all of its share, if it is not.
func (r *roster) unready() string {
	if r == nil || !r.inGroup {
		return "joining the group"
	}
	for _, d := range r.duties {
		if d.task != nil {
			if cause := d.task.outage.Load(); cause != nil {
				return fmt.Sprintf("waiting for a serde's service: %v", *cause)
			}
		}
		switch restores := d.restores(); {
		case d.role != assign.Active && r.settled.Load():
		case len(restores) > 0:
			return fmt.Sprintf("%v is restoring store %q: %d%%", &d, restores[0].Store, 100*restores[0].Done/restores[0].Total)
		case d.role == assign.Warming || d.role == assign.Incoming:
			return fmt.Sprintf("%v has yet to be handed over", &d)
		case !d.current():
			return fmt.Sprintf("%v has yet to catch up", &d)
		}
	}
	return ""
}

func (r *roster) hung(now time.Time) string {
	for _, d := range r.all() {
		if d.task == nil {
			continue
		}
		if why := d.task.turn.hung(now, "a function or a read of the disk"); why != "" {
			return fmt.Sprintf("%v: %s", &d, why)
		}
	}
	return ""
}

func (r *roster) statuses() []TaskStatus {
	statuses := []TaskStatus{}
	for _, d := range r.all() {
		s := TaskStatus{
			TaskName: TaskName{d.sub.Name(), d.partition}, Active: d.role == assign.Active, Current: d.current(),
			Inputs: []InputStatus{}, Restores: d.restores(),
		}
		if len(d.feeds()) > 0 {
			s.Pending, s.HeldBack = d.task.pending.Keys, d.task.pending.HeldBack
			s.Watermarks = watermarkStatuses(d.task.watermarks.Load())
		}
		for _, feed := range d.feeds() {
			committed := feed.committed.Load()
			end := max(feed.end.Load(), d.task.in.repartitions.end(feed.topicPartition)) // which no fetch may have shown yet
			s.Inputs = append(s.Inputs, InputStatus{Topic: feed.topic, Committed: committed, Lag: max(end-committed, 0)})
		}
		statuses = append(statuses, s)
	}
	return statuses
}

// feeds returns those of a task that has recovered, after which they do not change.
func (d *duty) feeds() []*feed {
	if d.task == nil || !d.task.running.Load() {
		return nil
	}
	return d.task.feeds
}

func (d *duty) restores() []RestoreStatus {
	var r *restoration
	if d.task != nil {
		r = d.task.restoring.Load()
	} else if d.standby != nil {
		r = d.standby.following.Load()
	}
	restores := []RestoreStatus{}
	if r == nil {
		return restores
	}
	for _, t := range r.tails {
		if next := t.next.Load(); next < t.end {
			restores = append(restores, RestoreStatus{Store: t.name, Done: next - t.from, Total: t.end - t.from})
		}
	}
	return restores
}
