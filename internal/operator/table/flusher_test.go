package table_test

import (
	"testing"
	"time"

	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

var in, out = operatortest.Strings("in"), operatortest.Strings("out")

// startHistory runs a task that writes each key's values, joined by plus signs.
func startHistory(t *testing.T) *operatortest.Task {
	b := topology.New()
	ktable.To(kstream.Reduce(kstream.GroupByKey(kstream.From(b, in), "by-key"), "history", operatortest.Concat), out)
	return operatortest.StartTask(t, operatortest.Plan(t, b).Subs[0], task.Env{})
}

func wantCommit(t *testing.T, task *operatortest.Task, keys int, want ...string) {
	t.Helper()
	operatortest.WantEqual(t, operatortest.Written(task.Commit(operatortest.Budget(keys))), want)
}

func TestKeysBeyondTheBudgetFlushInLaterCommits(t *testing.T) {
	task := startHistory(t)
	operatortest.Must(t, task.Process(0, operatortest.Log(0, "c=1", "a=1", "b=1")...))
	wantCommit(t, task, 2, "a=1", "b=1")
	operatortest.WantEqual(t, task.Dirty(), true)
	wantCommit(t, task, 2, "c=1")
	operatortest.WantEqual(t, task.Dirty(), false)
}

func TestBusyKeyDoesNotStarveTheDirtyOnes(t *testing.T) {
	task := startHistory(t)
	operatortest.Must(t, task.Process(0, operatortest.Log(0, "a=1", "b=1", "c=1")...))
	wantCommit(t, task, 1, "a=1")
	for i, want := range []string{"b=1", "c=1", "a=1+2+2+2"} {
		operatortest.Must(t, task.Process(0, operatortest.Log(int64(3+i), "a=2")...))
		wantCommit(t, task, 1, want)
	}
}

func TestTablesWithOtherKeysTakeTurnsAtAShortBudget(t *testing.T) {
	b, hours := topology.New(), topology.Tumbling(time.Hour)
	grouped := kstream.GroupByKey(kstream.From(b, in), "by-key")
	ktable.To(kstream.Reduce(grouped, "history", operatortest.Concat), out)
	ktable.To(kstream.Count(kstream.WindowBy(grouped, hours, topology.Grace(0)), "counts"),
		topology.NewTopic("counts", topology.WindowedSerde(serde.String(), hours), serde.Int64()))
	task := operatortest.StartTask(t, operatortest.Plan(t, b).Subs[0], task.Env{})
	written := map[string]int{}
	for commit := range int64(4) {
		operatortest.Must(t, task.Process(0, operatortest.Log(5*commit, "a=1", "b=1", "c=1", "d=1", "e=1")...))
		for _, write := range task.Commit(operatortest.Budget(4)).Writes {
			written[write.Topic] += len(write.Records)
		}
	}
	operatortest.WantEqual(t, written, map[string]int{"out": 10, "counts": 10})
}

func TestTableWithoutAStoreFlushesWhateverTheBudget(t *testing.T) {
	b := topology.New()
	ktable.To(ktable.From(b, in), out)
	task := operatortest.StartTask(t, operatortest.Plan(t, b).Subs[0], task.Env{})
	operatortest.Must(t, task.Process(0, operatortest.Log(0, "a=1", "b=1", "c=1")...))
	wantCommit(t, task, 1, "a=1", "b=1", "c=1")
}
