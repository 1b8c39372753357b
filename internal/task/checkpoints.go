package task

import (
	"fmt"
	"maps"
	"strconv"
	"strings"
)

// TaskKey returns the key of a task's checkpoints. After an app's first version it names all
// the inputs, so that a task never overwrites the place in an input that it has given up.
func (s *Sub) TaskKey(partition int32) string {
	if s.Change.Version == 0 {
		return fmt.Sprintf("task/%s/%d", s.Name(), partition)
	}
	return fmt.Sprintf("task/[%s]/%d", strings.Join(s.InputTopics(), ","), partition)
}

// Checkpoints are the latest of every task that an app has had. A release may group its inputs
// into other tasks, so what counts for an input is the checkpoint of the latest version to read it.
type Checkpoints struct {
	byKey   map[string]Checkpoint
	byInput map[TopicPartition]*Checkpoint
	clocks  map[int32]map[string]int64 // by partition

	Placed        map[string]Placed // what all tasks have seen of each topic
	Applied       map[string]int64  // the latest timestamp that they have read in place, of each of the user's topics
	OutputHeaders map[string][]byte
}

// IndexCheckpoints takes them by their TaskKey.
func IndexCheckpoints(byKey map[string]Checkpoint) *Checkpoints {
	all := &Checkpoints{
		byKey: byKey, byInput: map[TopicPartition]*Checkpoint{}, clocks: map[int32]map[string]int64{},
		Placed: map[string]Placed{}, Applied: map[string]int64{}, OutputHeaders: map[string][]byte{},
	}
	for key, c := range byKey {
		partition, _ := strconv.ParseInt(key[strings.LastIndexByte(key, '/')+1:], 10, 32) // TaskKey wrote it
		all.add(int32(partition), &c)
	}
	for at, c := range all.byInput {
		latest := c.Read[at.Topic].Latest
		_, known := c.Read[at.Topic]
		if !known && c.Offsets[at.Topic] > 0 {
			latest = Never // format 1 does not say
		}
		all.Applied[at.Topic] = max(all.Applied[at.Topic], latest)
	}
	return all
}

func (all *Checkpoints) add(partition int32, c *Checkpoint) {
	for topic := range c.Offsets {
		at := TopicPartition{topic, partition}
		if all.byInput[at] == nil || all.byInput[at].Version < c.Version {
			all.byInput[at] = c
		}
	}
	for name, now := range c.Clocks {
		if all.clocks[partition] == nil {
			all.clocks[partition] = map[string]int64{}
		}
		before, known := all.clocks[partition][name]
		if !known || before < now {
			all.clocks[partition][name] = now
		}
	}
	for topic, shown := range c.Placed {
		before, known := all.Placed[topic]
		if known {
			shown = before.And(shown)
		}
		all.Placed[topic] = shown
	}
	maps.Copy(all.OutputHeaders, c.OutputHeaders)
}

// Input returns the checkpoint that counts for a partition, or nil if it has never been read.
func (all *Checkpoints) Input(at TopicPartition) *Checkpoint { return all.byInput[at] }

// Of returns where a task goes on: at its own checkpoint, or in a new version at what it
// inherits from the tasks that had its inputs and its stores.
func (all *Checkpoints) Of(sub *Sub, partition int32) Checkpoint {
	own, found := all.byKey[sub.TaskKey(partition)]
	if found && own.Version == sub.Change.Version || sub.Change.Version == 0 {
		return own
	}
	c := Checkpoint{Commits: own.Commits, Clocks: maps.Clone(all.clocks[partition])}
	for _, in := range sub.Inputs {
		from := all.byInput[TopicPartition{in.Topic, partition}]
		if from != nil {
			c.inherit(from, in.Topic)
		}
	}
	return c
}

// Stage returns the last stage of the change that all of some sub-topologies' tasks have ended.
func (all *Checkpoints) Stage(subs []*Sub, counts map[string]int32) int {
	least := subs[0].Change.Stages
	for _, sub := range subs {
		for partition := range sub.Tasks(counts) {
			c := all.byKey[sub.TaskKey(partition)]
			if c.Version != sub.Change.Version {
				return 0
			}
			least = min(least, c.Stage)
		}
	}
	return least
}

func (c *Checkpoint) inherit(from *Checkpoint, input string) {
	copyEntry(&c.Offsets, from.Offsets, input)
	copyEntry(&c.Rows, from.Rows, input)
	copyEntry(&c.Times, from.Times, input)
	copyEntry(&c.Read, from.Read, input)
	copyEntry(&c.Replays, from.Replays, input)
	for topic := range from.Placed {
		copyEntry(&c.Placed, from.Placed, topic)
	}
	for topic := range from.OutputHeaders {
		copyEntry(&c.OutputHeaders, from.OutputHeaders, topic)
	}
	for name := range from.Backfills {
		copyEntry(&c.Backfills, from.Backfills, name)
	}
}

func copyEntry[V any](to *map[string]V, from map[string]V, key string) {
	value, found := from[key]
	if found {
		setEntry(to, key, value)
	}
}

func setEntry[V any](in *map[string]V, key string, value V) {
	if *in == nil {
		*in = map[string]V{}
	}
	(*in)[key] = value
}
