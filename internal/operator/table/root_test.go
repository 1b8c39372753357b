package table_test

import (
	"testing"

	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/ktable"
)

func TestDirtyKeysSurviveARestartAndFlushOnce(t *testing.T) {
	task := startHistory(t)
	operatortest.Must(t, task.Process(0, operatortest.Log(0, "a=1", "b=1", "c=1")...))
	wantCommit(t, task, 1, "a=1")

	task.Restart()
	operatortest.WantEqual(t, task.Dirty(), true)
	wantCommit(t, task, 9, "b=1", "c=1")

	task.Restart()
	operatortest.WantEqual(t, task.Dirty(), false)
}

func TestDirtyDeletionSurvivesARestartWithItsTime(t *testing.T) {
	b := topology.New()
	rows := ktable.From(b, in)
	ktable.To(ktable.Join(rows, rows, operatortest.Concat), out)
	task := operatortest.StartTask(t, operatortest.Plan(t, b).Subs[0], task.Env{})
	operatortest.Must(t, task.Process(0, operatortest.Log(0, "z=1")...))
	wantCommit(t, task, 9, "z=1+1")
	operatortest.Must(t, task.Process(0, operatortest.Log(1, "a=1", "b=1", "z=2")...))
	wantCommit(t, task, 1, "a=1+1")
	operatortest.Must(t, task.Process(0, operatortest.Log(40, "z=∅")...))
	wantCommit(t, task, 1, "b=1+1")

	task.Restart()
	work := task.Commit(operatortest.Unlimited)
	operatortest.WantEqual(t, operatortest.Written(work), []string{"z=∅"})
	operatortest.WantEqual(t, work.Writes[0].Records[0].Time, 40)
}
