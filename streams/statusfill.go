package streams

import (
	"slices"
	"time"

	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/protocol/assign"
	"github.com/weirstreams/weir/internal/runtime"
	"github.com/weirstreams/weir/internal/task"
)

func (s *Status) fill(from runtime.Status) {
	s.Instance, s.Unhealthy, s.NotReady, s.Tasks = from.Instance, from.Unhealthy, from.NotReady, []TaskStatus{}
	for _, t := range from.Tasks {
		s.Tasks = append(s.Tasks, taskStatus(t))
	}
	for _, m := range from.Members {
		s.Instances = append(s.Instances, InstanceStatus{ID: m.ID, Address: m.Address, Active: taskNames(m.Active), Standby: taskNames(m.Standby)})
	}
	s.CaughtUp = s.NotReady == "" && !slices.ContainsFunc(s.Tasks, hasWork)
}

func taskNames(tasks []assign.Task) []TaskName {
	names := []TaskName{}
	for _, t := range tasks {
		names = append(names, TaskName(t))
	}
	return names
}

// hasWork reports whether a task's outputs have yet to show some of its input.
func hasWork(t TaskStatus) bool {
	return t.Active && !t.Current || t.Pending > 0 || slices.ContainsFunc(t.Inputs, func(in InputStatus) bool { return in.Lag > 0 })
}

func taskStatus(t runtime.TaskStatus) TaskStatus {
	s := TaskStatus{
		TaskName: TaskName(t.Task), Active: t.Active, Current: t.Current, Pending: t.Pending.Keys, HeldBack: t.Pending.HeldBack,
		Inputs: []InputStatus{}, Restores: []RestoreStatus{},
	}
	for _, p := range t.Inputs {
		s.Inputs = append(s.Inputs, InputStatus{Topic: p.Name, Committed: p.Done, Lag: max(p.End-p.Done, 0)})
	}
	for _, p := range t.Restores {
		s.Restores = append(s.Restores, RestoreStatus{Store: p.Name, Done: p.Done, Total: p.End})
	}
	for _, w := range t.Watermarks {
		step := WatermarkStatus{Step: w.Step, Topic: w.HeldBy.Topic, Partition: w.HeldBy.Partition}
		if w.Time != task.NoTime {
			step.Time = time.UnixMilli(w.Time).UTC()
		}
		s.Watermarks = append(s.Watermarks, step)
	}
	return s
}

func stepsOf(g *plan.Graph, plan *plan.Plan, appID string) (steps []StepStatus) {
	for _, o := range g.Outlines(appID) {
		steps = append(steps, StepStatus{
			Op: o.Op, Name: o.Name, Sub: plan.Subs[o.Sub].Name(), From: o.From,
			Reads: o.Reads, Writes: o.Writes, Store: o.Store, Global: o.Global,
		})
	}
	return steps
}
