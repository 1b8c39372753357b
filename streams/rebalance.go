package streams

import (
	"context"
	"iter"
	"maps"
	"slices"

	"github.com/weirstreams/weir/internal/protocol/assign"
)

// rebalance follows a change in the group. The group waits until it is done. The
// tasks that stay are not touched.
func (in *instance) rebalance(ctx context.Context, r rebalance) error {
	peers := in.group.orders.Peers
	if continuous := in.group.apply(r); !continuous && len(in.tasks) > 0 {
		in.log.Info("starting the tasks again from their checkpoints, as the group went on without this instance")
		in.stopTasks(func(*activeTask) bool { return true })
	}
	revoked := func(t *activeTask) bool { return !in.group.owns(t.taskID) }
	if slices.ContainsFunc(slices.Collect(maps.Values(in.tasks)), revoked) {
		if err := in.commit(ctx); err != nil {
			return err
		}
	}
	in.stopTasks(revoked)
	in.stopStandbys(func(id taskID) bool { return !in.follows(id) })
	if r.gained {
		in.fenceDeparted(peers, r.orders.Peers)
		in.noteOrders()
		in.readDirectory()
	} else if r.lost {
		in.directory.forget()
	}
	in.startTasks()
	return nil
}

func (in *instance) allTasks() iter.Seq[taskID] {
	return func(yield func(taskID) bool) {
		for _, sub := range in.plan.Subs {
			for partition := range sub.Tasks(in.topics.Partitions) {
				if !yield(taskID{sub, partition}) {
					return
				}
			}
		}
	}
}

// follows reports whether the instance is to keep a standby of a task.
func (in *instance) follows(id taskID) bool {
	role := in.group.role(id)
	return role != "" && role != assign.Active && len(id.sub.Stores) > 0
}

// startTasks starts the assigned tasks and standbys that are not running.
func (in *instance) startTasks() {
	defer in.postRoster()
	var tasks, standbys []taskID
	for id := range in.allTasks() {
		if in.group.owns(id) && in.tasks[id] == nil {
			tasks = append(tasks, id)
		} else if in.follows(id) && in.standbys[id] == nil {
			standbys = append(standbys, id)
		}
	}
	if len(tasks)+len(standbys) == 0 {
		return
	}
	s := in.startSurvey(tasks)
	for _, id := range tasks {
		in.tasks[id] = newTask(in, id, in.halts[id])
		go in.tasks[id].run(s)
	}
	for _, id := range standbys {
		in.standbys[id] = in.startStandby(id, s)
	}
	if len(tasks) > 0 {
		in.log.Info("starting tasks", "new", len(tasks), "total", len(in.tasks))
	}
}

// stopTasks stops some tasks, and drops the work of theirs that is not committed.
func (in *instance) stopTasks(match func(*activeTask) bool) {
	for _, t := range in.tasks {
		if match(t) {
			t.cancel()
		}
	}
	for id, t := range in.tasks {
		if match(t) {
			<-t.done
			t.abort()
			delete(in.tasks, id)
		}
	}
	in.sealed = slices.DeleteFunc(in.sealed, func(r report) bool { return match(r.task) })
}
