package flow_test

import (
	"testing"

	"github.com/weirstreams/weir/internal/engine"
	"github.com/weirstreams/weir/internal/flow/flowtest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/ktable"
)

func TestOwedKeysSurviveARestartAndSettleOnce(t *testing.T) {
	task := startHistory(t)
	flowtest.Must(t, task.Process(0, flowtest.Log(0, "a=1", "b=1", "c=1")...))
	wantCommit(t, task, 1, "a=1")

	task.Restart()
	flowtest.WantEqual(t, task.Dirty(), true)
	wantCommit(t, task, 9, "b=1", "c=1")

	task.Restart()
	flowtest.WantEqual(t, task.Dirty(), false)
}

func TestOwedDeletionSurvivesARestartWithItsTime(t *testing.T) {
	b := topology.New()
	rows := ktable.From(b, in)
	ktable.To(ktable.Join(rows, rows, flowtest.Concat), out)
	task := flowtest.StartTask(t, flowtest.Plan(t, b).Subs[0], engine.Env{})
	flowtest.Must(t, task.Process(0, flowtest.Log(0, "z=1")...))
	wantCommit(t, task, 9, "z=1+1")
	flowtest.Must(t, task.Process(0, flowtest.Log(1, "a=1", "b=1", "z=2")...))
	wantCommit(t, task, 1, "a=1+1")
	flowtest.Must(t, task.Process(0, flowtest.Log(40, "z=∅")...))
	wantCommit(t, task, 1, "b=1+1")

	task.Restart()
	work := task.Commit(flowtest.Unlimited)
	flowtest.WantEqual(t, flowtest.Written(work), []string{"z=∅"})
	flowtest.WantEqual(t, work.Writes[0].Records[0].Time, 40)
}
