package assign

import (
	"math"
	"slices"
)

const (
	// idleLoad is the least that a task weighs, so that idle tasks are spread by number.
	idleLoad = 0.02

	// ownerSlack is how far an owner that is restoring may be behind another
	// member and keep its task. Replaying so few records is quicker than a move.
	ownerSlack = 10_000
)

// A task is a Task with what all members say of it. Members are known by index.
type task struct {
	Task
	sub      int
	stateful bool
	weight   float64
	able     []bool
	states   []TaskState
	claims   []int // the members that may still commit it, or one that overlaps it
	furthest int64 // the best position

	holders []int // where a plan puts it: the active copy, then the standbys
}

func listTasks(members []Member, subs []*Sub) (all []*task) {
	for i, sub := range subs {
		var tasks []*task
		for partition := range sub.Partitions {
			t := &task{Task: Task{sub.Inputs[0], partition}, sub: i, stateful: sub.Stateful}
			for m := range members {
				t.hear(m, &members[m], sub)
			}
			if slices.Contains(t.able, true) { // none is, if the member that has it also has another of its name
				tasks = append(tasks, t)
			}
		}
		weigh(tasks)
		all = append(all, tasks...)
	}
	return all
}

func (t *task) hear(index int, m *Member, sub *Sub) {
	var state TaskState
	able := m.canRun(sub, t.Partition)
	if able {
		state = m.Tasks[t.Task]
	}
	t.able, t.states, t.furthest = append(t.able, able), append(t.states, state), max(t.furthest, state.Position)
	if slices.ContainsFunc(m.Subs, func(own Sub) bool {
		return m.Tasks[Task{own.Inputs[0], t.Partition}].Role == Active &&
			slices.ContainsFunc(own.Inputs, func(topic string) bool { return slices.Contains(sub.Inputs, topic) })
	}) {
		t.claims = append(t.claims, index)
	}
}

// weigh sets the weights of a sub-topology's tasks. One that nobody has measured
// is taken to be like the others.
func weigh(tasks []*task) {
	var sum, measured float64
	for _, t := range tasks {
		if load := t.load(); load != nil {
			t.weight = idleLoad + *load
			sum, measured = sum+*load, measured+1
		}
	}
	for _, t := range tasks {
		if t.weight == 0 {
			t.weight = idleLoad + sum/max(1, measured)
		}
	}
}

// load returns the owner's figure, or failing that an earlier owner's.
func (t *task) load() (load *float64) {
	for _, s := range t.states {
		if s.Load != nil && (load == nil || s.Role == Active) {
			load = s.Load
		}
	}
	return load
}

// ready reports whether a member could run the task with nothing much to restore,
// or with no more than any other.
func (t *task) ready(m int) bool {
	s := t.states[m]
	behind := t.furthest - s.Position
	return t.able[m] && (!t.stateful || s.Current || behind == 0 || s.Role == Active && behind <= ownerSlack)
}

// moveCost says what it costs to give a member a copy of the task, from 0 to 1.
// The least gain from evening out two members is 2, so the cost only chooses among
// moves, and keeps noise in the loads from causing any.
func (t *task) moveCost(m int, has bool) float64 {
	switch {
	case !t.able[m]:
		return math.Inf(1)
	case has:
		return 0
	case t.ready(m):
		return 0.5
	case t.states[m].Role == Warming:
		return 0.7
	}
	return 1 - 0.25*float64(t.states[m].Position)/float64(t.furthest)
}

// runs reports whether the task is a member's, or has been promised to it.
func (t *task) runs(m int) bool {
	role := t.states[m].Role
	return (role == Active || role == Incoming) && t.ready(m)
}

// keeps reports whether a member is meant to have a copy of the task's state.
func (t *task) keeps(m int) bool {
	role := t.states[m].Role
	return role != "" && role != Spare
}
