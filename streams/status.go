package streams

import (
	"slices"
	"time"

	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/protocol/assign"
	"github.com/weirstreams/weir/internal/runtime"
	"github.com/weirstreams/weir/internal/task"
)

// A Status is a snapshot of one instance. Its counts run from [New], and are of
// committed work only, so an aborted transaction never counts twice.
type Status struct {
	AppID      string    `json:"appId"`
	Generation int       `json:"generation"`
	Instance   string    `json:"instance"` // empty until Run has opened the state directory
	Time       time.Time `json:"time"`

	// Unhealthy says why a restart is the only cure: Run has returned, or hangs.
	// It is empty before Run, during a restore, and while Kafka is unavailable.
	Unhealthy string `json:"unhealthy,omitempty"`

	// NotReady says why the instance is not doing all that it is assigned. It is empty if it is.
	NotReady string `json:"notReady,omitempty"`

	// CaughtUp says that the instance is ready and its outputs are current: its tasks have
	// no lag, no pending keys and no replay under way. An app has caught up once all its
	// instances have.
	CaughtUp bool `json:"caughtUp"`
	// Change is nil unless one is under way, and the instance has not CaughtUp until it is over.
	Change *ChangeStatus `json:"change,omitempty"`

	Steps     []StepStatus     `json:"steps"`     // upstream first
	Tasks     []TaskStatus     `json:"tasks"`     // this instance's, standbys included
	Instances []InstanceStatus `json:"instances"` // the whole group, as of the last rebalance
	Topics    []TopicStatus    `json:"topics"`
	Stores    []StoreStatus    `json:"stores"`
	Drops     []DropStatus     `json:"drops"`

	DeadLetters int64 `json:"deadLetters"`
	Aborts      int64 `json:"aborts"` // commits that failed, and whose work was done again

	// CommitTime is how long commits took, from sealing to the transaction's end.
	CommitTime Histogram `json:"commitTime"`

	DiskBytes int64 `json:"diskBytes"` // of all the stores' files
}

// A StepStatus is one step of the topology. Its figures are those of its topics and its store.
type StepStatus struct {
	Op   string `json:"op"`
	Name string `json:"name,omitempty"`
	Sub  string `json:"sub"`  // its sub-topology, which goes by the name of its first input
	From []int  `json:"from"` // the steps that feed it, as indexes of Status.Steps

	Reads  string `json:"reads,omitempty"`  // a topic; a repartition both writes and reads its own
	Writes string `json:"writes,omitempty"` // a topic
	Store  string `json:"store,omitempty"`
	Global string `json:"global,omitempty"` // the topic of a global table that it looks up
}

// A TaskName is one partition of one sub-topology.
type TaskName struct {
	Sub       string `json:"sub"`
	Partition int32  `json:"partition"`
}

// A TaskStatus is a task that this instance runs, or keeps a copy of.
type TaskStatus struct {
	TaskName
	Active   bool            `json:"active"`   // if not, it is a standby
	Current  bool            `json:"current"`  // its stores have caught up with their changelogs
	Inputs   []InputStatus   `json:"inputs"`   // of an active task, once it is current
	Restores []RestoreStatus `json:"restores"` // its stores that have yet to catch up

	// Pending counts the keys whose changes are committed to the stores and wait to be
	// flushed to the outputs. Lag does not show them, as their input has been read.
	Pending int64 `json:"pending"`

	// HeldBack counts the keys that the [FailurePolicy] keeps from the outputs. They are not Pending.
	HeldBack int64 `json:"heldBack"`

	// Watermarks are those of its steps that go by event time, upstream first.
	Watermarks []WatermarkStatus `json:"watermarks,omitempty"`

	// Replays are those of its inputs that the latest replay of dead letters has come to.
	Replays []ReplayStatus `json:"replays,omitempty"`
}

// A ReplayStatus is what has become of the dead letters of a task's input, in the latest replay.
type ReplayStatus struct {
	Topic string `json:"topic"`
	Done  bool   `json:"done"`
	Error string `json:"error,omitempty"` // why it ended early
	Left  int64  `json:"left"`

	Replayed   int64 `json:"replayed"`
	Superseded int64 `json:"superseded"`
	Failed     int64 `json:"failed"`    // again
	Undecided  int64 `json:"undecided"` // they may have been superseded, and are kept for a later replay

	_ [0]func() // forbids ==, so that any field can be added
}

// A WatermarkStatus is how far event time has come for one step, in one task.
type WatermarkStatus struct {
	Step string    `json:"step"`          // its name
	Time time.Time `json:"time,omitzero"` // zero until every input partition has given a time or is idle

	// Topic and Partition are the input that is furthest behind, and so holds the watermark back.
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`

	_ [0]func() // forbids ==, so that any field can be added
}

// An InputStatus is a task's place in one of its input topics.
type InputStatus struct {
	Topic     string `json:"topic"`
	Committed int64  `json:"committed"` // the next offset, as of the last commit
	Lag       int64  `json:"lag"`       // the offsets from there to the end of the partition's committed records

	_ [0]func() // forbids ==, so that any field can be added
}

// A RestoreStatus is the progress of one store through its changelog, in offsets.
type RestoreStatus struct {
	Store string `json:"store"`
	Done  int64  `json:"done"`
	Total int64  `json:"total"`

	_ [0]func() // forbids ==, so that any field can be added
}

// An InstanceStatus is a member of the app's group.
type InstanceStatus struct {
	ID      string     `json:"id"`
	Address string     `json:"address,omitempty"` // its Config.Address
	Active  []TaskName `json:"active"`
	Standby []TaskName `json:"standby"`
}

// A TopicRole is what a topic is to an app.
type TopicRole string

// The roles. A later release may add more.
const (
	RoleInput       TopicRole = "input"
	RoleOutput      TopicRole = "output" // even if the app also reads it
	RoleRepartition TopicRole = "repartition"
	RoleChangelog   TopicRole = "changelog"
	RoleGlobal      TopicRole = "global"
	RoleMeta        TopicRole = "meta"
)

// A TopicStatus counts what this instance has done with a topic. The rows of a
// repartition topic count one by one, though many share a Kafka record.
type TopicStatus struct {
	Name    string    `json:"name"`
	Role    TopicRole `json:"role"`
	Read    int64     `json:"read"`
	Written int64     `json:"written"`

	// Largest is the size in bytes of the largest record written to an output, and
	// Limit the topic's max.message.bytes. The app stops, by default, when one reaches the other.
	Largest int64 `json:"largest,omitempty"`
	Limit   int64 `json:"limit,omitempty"`

	// Latency is the time from each record's timestamp to its commit, for an output.
	Latency Histogram `json:"latency,omitzero"`

	Repairs int64 `json:"repairs,omitempty"` // times that settings which lose records were put right
}

// A StoreStatus is one named store, over the partitions that this instance holds.
type StoreStatus struct {
	Name   string `json:"name"`
	Bytes  int64  `json:"bytes"`  // an estimate, in memory and on disk
	Hits   int64  `json:"hits"`   // reads that memory answered
	Misses int64  `json:"misses"` // reads that went to Pebble

	_ [0]func() // forbids ==, so that any field can be added
}

// A DropStatus counts the records that a step left out for one reason.
type DropStatus struct {
	Step   string `json:"step"`
	Reason string `json:"reason"`
	Count  int64  `json:"count"`

	_ [0]func() // forbids ==, so that any field can be added
}

func (s *Status) fill(from runtime.Status) {
	s.Instance, s.Unhealthy, s.NotReady, s.Tasks = from.Instance, from.Unhealthy, from.NotReady, []TaskStatus{}
	for _, t := range from.Tasks {
		s.Tasks = append(s.Tasks, taskStatus(t))
	}
	for _, m := range from.Members {
		s.Instances = append(s.Instances, InstanceStatus{ID: m.ID, Address: m.Address, Active: taskNames(m.Active), Standby: taskNames(m.Standby)})
	}
	if c := from.Change; c != nil {
		s.Change = &ChangeStatus{Stage: c.Stage, Stages: c.Stages, Waiting: c.Waiting, Building: c.Building, Work: []WorkStatus{}}
		for _, p := range c.Work {
			s.Change.Work = append(s.Change.Work, WorkStatus{What: p.What, Done: p.Done, Total: p.Total})
		}
	}
	s.CaughtUp = s.NotReady == "" && s.Change == nil && !slices.ContainsFunc(s.Tasks, hasWork)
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
	return t.Active && !t.Current || t.Pending > 0 || slices.ContainsFunc(t.Inputs, func(in InputStatus) bool { return in.Lag > 0 }) ||
		slices.ContainsFunc(t.Replays, func(r ReplayStatus) bool { return !r.Done })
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
	for _, r := range t.Replays {
		s.Replays = append(s.Replays, ReplayStatus{
			Topic: r.Topic, Done: r.Done, Error: r.Error, Left: r.Left, Replayed: r.Replayed, Superseded: r.Superseded, Failed: r.Failed, Undecided: r.Undecided,
		})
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

func stepsOf(plan *plan.Plan, appID string) (steps []StepStatus) {
	for _, o := range plan.Graph.Outlines(appID) {
		steps = append(steps, StepStatus{
			Op: o.Op, Name: o.Name, Sub: plan.Subs[o.Sub].Name(), From: append([]int{}, o.From...),
			Reads: o.Reads, Writes: o.Writes, Store: o.Store, Global: o.Global,
		})
	}
	return steps
}
