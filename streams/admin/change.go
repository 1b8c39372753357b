package admin

import (
	"slices"

	"github.com/weirstreams/weir/internal/task"
)

// A Change is the work that a release, a new generation or keys that have moved have left a weir app to do.
type Change struct {
	// Stage is the one that its slowest task is in, from 1. Only an instance knows how many there are.
	Stage int `json:"stage"`

	// Due are the stores, repartitions and outputs that are not yet complete, such as "store totals".
	Due []string `json:"due"`
	// Staged are the outputs that stay as they are until the app has caught up, and then get what differs.
	Staged []string `json:"staged"`

	// Predecessor is the generation that this one has yet to take over from, and Successor
	// the one that it is handing over to. Either may be 0.
	Predecessor int `json:"predecessor,omitempty"`
	Successor   int `json:"successor,omitempty"`
}

func changeOf(a *app) *Change {
	m := a.meta.Manifest
	if !m.Due() && m.Handover == nil {
		return nil
	}
	c := &Change{Stage: slowestStage(a), Due: []string{}, Staged: []string{}}
	for _, d := range m.Definitions {
		if d.Due != "" && !d.Idle {
			c.Due = append(c.Due, d.Label())
		}
	}
	for _, input := range sortedKeys(m.Routes) {
		if m.Routes[input].Seeding {
			c.Due = append(c.Due, "input "+input)
		}
	}
	for _, name := range sortedKeys(m.Outputs) {
		if m.Outputs[name].Due != "" {
			c.Due = append(c.Due, "output "+name)
		}
		if m.Outputs[name].Staging != nil {
			c.Staged = append(c.Staged, name)
		}
	}
	if m.Building != nil {
		c.Predecessor = m.Building.Predecessor
	}
	if m.Handover != nil {
		c.Successor = m.Handover.Successor
	}
	return c
}

func slowestStage(a *app) int {
	m, checkpoints := a.meta.Manifest, task.IndexCheckpoints(a.meta.Checkpoints)
	var ended []int
	for _, together := range m.Tasks {
		if len(together) == 0 || a.unused(together[0]) {
			continue
		}
		for partition := range m.Topics[together[0]].Partitions {
			c := checkpoints.Input(task.TopicPartition{Topic: together[0], Partition: partition})
			if c == nil || c.Version != m.Version {
				return 1
			}
			ended = append(ended, c.Stage)
		}
	}
	if len(ended) == 0 {
		return 1
	}
	return slices.Min(ended) + 1
}
