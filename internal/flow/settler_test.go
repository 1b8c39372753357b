package flow_test

import (
	"testing"
	"time"

	"github.com/weirstreams/weir/internal/engine"
	"github.com/weirstreams/weir/internal/flow/flowtest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

var in, out = flowtest.Strings("in"), flowtest.Strings("out")

// startHistory runs a task that writes each key's values, joined by plus signs.
func startHistory(t *testing.T) *flowtest.Task {
	b := topology.New()
	ktable.To(kstream.Reduce(kstream.GroupByKey(kstream.From(b, in), "by-key"), "history", flowtest.Concat), out)
	return flowtest.StartTask(t, flowtest.Plan(t, b).Subs[0], engine.Env{})
}

func wantCommit(t *testing.T, task *flowtest.Task, keys int, want ...string) {
	t.Helper()
	flowtest.WantEqual(t, flowtest.Written(task.Commit(flowtest.Budget(keys))), want)
}

func TestKeysBeyondTheBudgetSettleInLaterCommits(t *testing.T) {
	task := startHistory(t)
	flowtest.Must(t, task.Process(0, flowtest.Log(0, "c=1", "a=1", "b=1")...))
	wantCommit(t, task, 2, "a=1", "b=1")
	flowtest.WantEqual(t, task.Dirty(), true)
	wantCommit(t, task, 2, "c=1")
	flowtest.WantEqual(t, task.Dirty(), false)
}

func TestBusyKeyDoesNotStarveTheOwedOnes(t *testing.T) {
	task := startHistory(t)
	flowtest.Must(t, task.Process(0, flowtest.Log(0, "a=1", "b=1", "c=1")...))
	wantCommit(t, task, 1, "a=1")
	for i, want := range []string{"b=1", "c=1", "a=1+2+2+2"} {
		flowtest.Must(t, task.Process(0, flowtest.Log(int64(3+i), "a=2")...))
		wantCommit(t, task, 1, want)
	}
}

func TestTablesWithOtherKeysTakeTurnsAtAShortBudget(t *testing.T) {
	b, hours := topology.New(), topology.Tumbling(time.Hour)
	grouped := kstream.GroupByKey(kstream.From(b, in), "by-key")
	ktable.To(kstream.Reduce(grouped, "history", flowtest.Concat), out)
	ktable.To(kstream.Count(kstream.WindowBy(grouped, hours, topology.Grace(0)), "counts"),
		topology.NewTopic("counts", topology.WindowedSerde(serde.String(), hours), serde.Int64()))
	task := flowtest.StartTask(t, flowtest.Plan(t, b).Subs[0], engine.Env{})
	written := map[string]int{}
	for commit := range int64(4) {
		flowtest.Must(t, task.Process(0, flowtest.Log(5*commit, "a=1", "b=1", "c=1", "d=1", "e=1")...))
		for _, write := range task.Commit(flowtest.Budget(4)).Writes {
			written[write.Topic] += len(write.Records)
		}
	}
	flowtest.WantEqual(t, written, map[string]int{"out": 10, "counts": 10})
}

func TestTableWithoutAStoreSettlesWhateverTheBudget(t *testing.T) {
	b := topology.New()
	ktable.To(ktable.From(b, in), out)
	task := flowtest.StartTask(t, flowtest.Plan(t, b).Subs[0], engine.Env{})
	flowtest.Must(t, task.Process(0, flowtest.Log(0, "a=1", "b=1", "c=1")...))
	wantCommit(t, task, 1, "a=1", "b=1", "c=1")
}
