package assign

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A Task is one partition of a sub-topology, which is named by its first input.
type Task struct {
	Sub       string
	Partition int32
}

// MarshalText lets a Task be the key of a JSON object.
func (t Task) MarshalText() ([]byte, error) {
	return fmt.Appendf(nil, "%s/%d", t.Sub, t.Partition), nil
}

// UnmarshalText is the inverse of MarshalText.
func (t *Task) UnmarshalText(text []byte) error {
	sub, number, _ := strings.Cut(string(text), "/")
	partition, err := strconv.ParseInt(number, 10, 32)
	*t = Task{sub, int32(partition)}
	return err
}

// A Role is what a member is to do for a task. In all but Active it follows the
// task's changelogs, as it does in a role that it does not know.
type Role string

// The roles.
const (
	Active   Role = "active"
	Incoming Role = "incoming" // it gets the task in the next round, once the owner has let go
	Warming  Role = "warming"  // a move waits for it, so it asks for a round when it has caught up
	Standby  Role = "standby"
	Spare    Role = "spare" // a standby until its successor has caught up
)

// A Sub is a sub-topology as one member's release has it.
type Sub struct {
	Inputs     []string `json:"inputs"` // sorted
	Partitions int32    `json:"partitions"`
	Stateful   bool     `json:"stateful,omitempty"`
	Narrow     []Narrow `json:"narrow,omitempty"`
}

// A Narrow input is merged with a topic that has more partitions.
type Narrow struct {
	Input      string `json:"input"`
	Partitions int32  `json:"partitions"`
}

// PartitionsOf returns the partition count of one of the inputs.
func (s *Sub) PartitionsOf(input string) int32 {
	if i := slices.IndexFunc(s.Narrow, func(n Narrow) bool { return n.Input == input }); i >= 0 {
		return s.Narrow[i].Partitions
	}
	return s.Partitions
}

// A Member is what one instance reports.
type Member struct {
	Version  int                `json:"version,omitempty"` // of the manifest that its plan is of
	Workers  int                `json:"workers"`
	Standbys int                `json:"standbys,omitempty"` // wanted for each of its tasks
	Subs     []Sub              `json:"subs"`
	Tasks    map[Task]TaskState `json:"tasks,omitempty"`
}

// A TaskState is what a member has of a task.
type TaskState struct {
	// Role is the last that it was given. Active is a claim: the member may
	// still commit the task's work.
	Role Role `json:"role,omitempty"`

	Position int64    `json:"position,omitempty"` // the sum of its stores' changelog offsets
	Current  bool     `json:"current,omitempty"`  // the stores are keeping up with the changelogs
	Load     *float64 `json:"load,omitempty"`     // the workers that the task kept busy, if it has run there for a while
}

// Roles are the roles that one member is given.
type Roles map[Task]Role

// Sub returns the member's sub-topology of a name, or nil.
func (m *Member) Sub(name string) *Sub {
	for i := range m.Subs {
		if m.Subs[i].Inputs[0] == name {
			return &m.Subs[i]
		}
	}
	return nil
}

// Claim makes the member the owner of the tasks that read some partitions.
func (m *Member) Claim(topic string, partitions []int32) {
	i := slices.IndexFunc(m.Subs, func(sub Sub) bool { return slices.Contains(sub.Inputs, topic) })
	if i < 0 {
		// It can run none of them, but keeps others from reading the topic.
		i, m.Subs = len(m.Subs), append(m.Subs, Sub{Inputs: []string{topic}})
	}
	if m.Tasks == nil {
		m.Tasks = map[Task]TaskState{}
	}
	for _, partition := range partitions {
		task := Task{m.Subs[i].Inputs[0], partition}
		state := m.Tasks[task]
		state.Role = Active
		m.Tasks[task] = state
	}
}

func (m *Member) canRun(sub *Sub, partition int32) bool {
	own := m.Sub(sub.Inputs[0])
	return own != nil && slices.Equal(own.Inputs, sub.Inputs) && partition < own.Partitions
}

// union returns the sub-topologies of all releases in the group. Where two read
// one topic, only one may run: the one that reads more.
func union(members []Member) (subs []*Sub) {
	var all []Sub
	for _, m := range members {
		all = append(all, m.Subs...)
	}
	slices.SortFunc(all, func(a, b Sub) int {
		if more := len(b.Inputs) - len(a.Inputs); more != 0 {
			return more
		}
		return slices.Compare(a.Inputs, b.Inputs)
	})
	readers := map[string]*Sub{}
	for _, sub := range all {
		if same := readers[sub.Inputs[0]]; same != nil && slices.Equal(same.Inputs, sub.Inputs) {
			same.Partitions, same.Stateful = max(same.Partitions, sub.Partitions), same.Stateful || sub.Stateful
		} else if !slices.ContainsFunc(sub.Inputs, func(topic string) bool { return readers[topic] != nil }) {
			subs = append(subs, &sub)
			for _, topic := range sub.Inputs {
				readers[topic] = &sub
			}
		}
	}
	return subs
}

// Partitions returns those that the member reads, if it is given some roles.
func (m *Member) Partitions(roles Roles) map[string][]int32 {
	partitions := map[string][]int32{}
	for task, role := range roles {
		if sub := m.Sub(task.Sub); sub != nil && role == Active {
			for _, topic := range sub.Inputs {
				if task.Partition < sub.PartitionsOf(topic) {
					partitions[topic] = append(partitions[topic], task.Partition)
				}
			}
		}
	}
	for _, numbers := range partitions {
		slices.Sort(numbers)
	}
	return partitions
}
