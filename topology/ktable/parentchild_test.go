package ktable_test

import (
	"fmt"
	"testing"

	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/ktable"
)

// BenchmarkParentChild gives the cost of one commit of changes to children in the main job's
// two tasks. It runs them bare, with serdes that cost next to nothing.
func BenchmarkParentChild(b *testing.B) {
	const families, perFamily, perCommit = 5000, 10, 2000
	steps := topology.New()
	lists := ktable.Collect(ktable.GroupBy(ktable.From(steps, children), "by-parent", serde.String(), parentOf), "lists")
	ktable.To(ktable.LeftJoin(ktable.From(steps, parents), lists, func(_, parent string, list []string, _ bool) (string, error) {
		return parent + fmt.Sprint(len(list)), nil
	}), operatortest.Strings("out"))
	subs := operatortest.Plan(b, steps).Subs
	tasks, next := map[string]*operatortest.Task{}, map[string]int64{}
	index := map[string]int{}
	for _, sub := range subs {
		t := operatortest.StartTask(b, sub, task.Env{})
		for i, in := range sub.Inputs {
			tasks[in.Topic], index[in.Topic] = t, i
		}
	}
	var send func(topic string, records []task.Record)
	send = func(topic string, records []task.Record) {
		for i := range records {
			records[i].Offset = next[topic]
			next[topic]++
		}
		operatortest.Must(b, tasks[topic].Process(index[topic], records...))
		for _, write := range tasks[topic].Commit(operatortest.Unlimited).Writes {
			if write.Repartition {
				send(write.Topic, write.Records)
			}
		}
	}
	var all []task.Record
	for i := range families * perFamily {
		all = append(all, task.Record{Key: fmt.Append(nil, i), Value: fmt.Append(nil, i*7919%families, "/a child")})
	}
	send(parents.Name(), all[:families])
	send(children.Name(), all)
	for at := 0; b.Loop(); at = (at + perCommit) % len(all) {
		send(children.Name(), all[at:at+perCommit])
	}
}
