package engine_test

import (
	"strings"
	"testing"

	"github.com/weirstreams/weir/internal/engine"
	"github.com/weirstreams/weir/internal/flow/flowtest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/ktable"
)

func TestOnlyAKeyCanBeTooLargeForAChangelog(t *testing.T) {
	b := topology.New()
	rows := ktable.From(b, in)
	ktable.To(ktable.Join(rows, rows, flowtest.Concat), out)
	task := flowtest.StartTask(t, flowtest.Plan(t, b).Subs[0], engine.Env{Limits: map[string]int{"app-in-changelog": 1000}})

	flowtest.Must(t, task.Process(0, flowtest.Log(0, "big="+strings.Repeat("v", 5000))...))
	changes := task.Commit(flowtest.Unlimited).Changes[0]
	flowtest.WantEqual(t, changes.Len() > 5, true)
	for key, value := range changes.All() {
		flowtest.WantEqual(t, len(key)+len(value) < 1000, true)
	}

	flowtest.Must(t, task.Process(0, flowtest.Log(1, strings.Repeat("k", 1000)+"=v")...))
	_, err := task.Seal(flowtest.Unlimited)
	flowtest.WantError(t, err, `store "in"`, `key "kkk`, `"app-in-changelog"`, "max.message.bytes is 1000", "raise that to 1140")
}
