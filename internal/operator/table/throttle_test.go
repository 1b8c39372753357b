package table_test

import (
	"strings"
	"testing"
	"time"

	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

func TestACostlyKeyIsThrottledWhileTheOthersFlush(t *testing.T) {
	b, padding := topology.New(), strings.Repeat(" ", 18<<20)
	histories := kstream.Reduce(kstream.GroupByKey(kstream.From(b, in), "by-key"), "history", operatortest.Concat)
	ktable.To(ktable.MapValues(histories, func(key, history string) (string, error) {
		if key == "giant" {
			return history + padding, nil
		}
		return history, nil
	}), out)
	now, offset := time.Unix(0, 0), int64(0)
	task := operatortest.StartTask(t, operatortest.Plan(t, b).Subs[0], task.Env{Now: func() time.Time { return now }})
	commit := func(pairs ...string) string {
		operatortest.Must(t, task.Process(0, operatortest.Log(offset, pairs...)...))
		offset += int64(len(pairs))
		return strings.Replace(strings.Join(operatortest.Written(task.Commit(operatortest.Unlimited)), ","), padding, "", 1)
	}

	operatortest.WantEqual(t, commit("giant=1"), "giant=1")
	operatortest.WantEqual(t, commit("giant=2", "small=1"), "small=1")
	now = now.Add(900 * time.Millisecond)
	operatortest.WantEqual(t, commit("giant=3", "small=2"), "small=1+2")
	operatortest.WantEqual(t, task.Dirty(), true)
	now = now.Add(100 * time.Millisecond)
	operatortest.WantEqual(t, commit(), "giant=1+2+3")

	operatortest.WantEqual(t, commit("giant=4"), "")
	task.Restart()
	operatortest.WantEqual(t, commit(), "giant=1+2+3+4")
	operatortest.WantEqual(t, task.Dirty(), false)

	operatortest.WantEqual(t, commit("giant=5"), "")
	task.Feed(0, operatortest.Log(offset, "small=3"), false)
	now = now.Add(29 * time.Second)
	operatortest.WantEqual(t, len(task.Commit(operatortest.Unlimited).Writes), 0)
	now = now.Add(time.Second)
	operatortest.WantEqual(t, len(task.Commit(operatortest.Unlimited).Writes), 1)
}
