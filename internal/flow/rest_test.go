package flow_test

import (
	"strings"
	"testing"
	"time"

	"github.com/weirstreams/weir/internal/engine"
	"github.com/weirstreams/weir/internal/flow/flowtest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

func TestACostlyKeyRestsWhileTheOthersSettle(t *testing.T) {
	b, padding := topology.New(), strings.Repeat(" ", 18<<20)
	histories := kstream.Reduce(kstream.GroupByKey(kstream.From(b, in), "by-key"), "history", flowtest.Concat)
	ktable.To(ktable.MapValues(histories, func(key, history string) (string, error) {
		if key == "giant" {
			return history + padding, nil
		}
		return history, nil
	}), out)
	now, offset := time.Unix(0, 0), int64(0)
	task := flowtest.StartTask(t, flowtest.Plan(t, b).Subs[0], engine.Env{Now: func() time.Time { return now }})
	commit := func(pairs ...string) string {
		flowtest.Must(t, task.Process(0, flowtest.Log(offset, pairs...)...))
		offset += int64(len(pairs))
		return strings.Replace(strings.Join(flowtest.Written(task.Commit(flowtest.Unlimited)), ","), padding, "", 1)
	}

	flowtest.WantEqual(t, commit("giant=1"), "giant=1")
	flowtest.WantEqual(t, commit("giant=2", "small=1"), "small=1")
	now = now.Add(900 * time.Millisecond)
	flowtest.WantEqual(t, commit("giant=3", "small=2"), "small=1+2")
	flowtest.WantEqual(t, task.Dirty(), true)
	now = now.Add(100 * time.Millisecond)
	flowtest.WantEqual(t, commit(), "giant=1+2+3")

	flowtest.WantEqual(t, commit("giant=4"), "")
	task.Restart()
	flowtest.WantEqual(t, commit(), "giant=1+2+3+4")
	flowtest.WantEqual(t, task.Dirty(), false)

	flowtest.WantEqual(t, commit("giant=5"), "")
	task.Feed(0, flowtest.Log(offset, "small=3"), false)
	now = now.Add(29 * time.Second)
	flowtest.WantEqual(t, len(task.Commit(flowtest.Unlimited).Writes), 0)
	now = now.Add(time.Second)
	flowtest.WantEqual(t, len(task.Commit(flowtest.Unlimited).Writes), 1)
}
