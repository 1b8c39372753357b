package task_test

import (
	"strings"
	"testing"

	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/ktable"
)

func TestOnlyAKeyCanBeTooLargeForAChangelog(t *testing.T) {
	b := topology.New()
	rows := ktable.From(b, in)
	ktable.To(ktable.Join(rows, rows, operatortest.Concat), out)
	limits := map[string]int{"app-in-changelog": 1000}
	task := operatortest.StartTask(t, operatortest.Plan(t, b).Subs[0], task.Env{Limits: limits})

	operatortest.Must(t, task.Process(0, operatortest.Log(0, "big="+strings.Repeat("v", 5000))...))
	changes := task.Commit(operatortest.Unlimited).Changes[0]
	operatortest.WantEqual(t, changes.Len() > 5, true)
	for key, value := range changes.All() {
		operatortest.WantEqual(t, len(key)+len(value) < 1000, true)
	}

	// A key that was taken under a higher limit is found out only at the seal.
	operatortest.Must(t, task.Process(0, operatortest.Log(1, strings.Repeat("k", 700)+"=v")...))
	limits["app-in-changelog"] = 700
	_, err := task.Seal(operatortest.Unlimited)
	operatortest.WantError(t, err, `store "in"`, `key "kkk`, `"app-in-changelog"`, "max.message.bytes is 700", "raise that to 840")
}

func TestARowWithAKeyThatNoStoreCanHoldIsLeftOutPastTheRepartitionToo(t *testing.T) {
	b := topology.New()
	ktable.To(ktable.Count(ktable.GroupBy(ktable.From(b, in), "groups", serde.String(), operatortest.ByValue), "sizes"), operatortest.Numbers("sizes"))
	plan, long := operatortest.Plan(t, b), []byte(strings.Repeat("k", 1<<20+1))
	var shuffle task.Shuffle
	plan.Subs[0].Wire = func(c *task.Context) error {
		shuffle = c.Outputs.Shuffle("app-groups-repartition")
		return nil
	}
	sender := operatortest.StartTask(t, plan.Subs[0], task.Env{})
	for _, row := range []task.Row{{Key: long, Value: []byte{}}, {Key: long, Old: []byte{}}, {Key: []byte("k"), Value: []byte{}}} {
		operatortest.Must(t, shuffle.Write(&row)) // as a release that did not check has
	}
	envelopes := sender.Commit(operatortest.Unlimited).Writes[0].Records
	for i := range envelopes {
		envelopes[i].Offset = int64(i)
	}
	operatortest.WantError(t, operatortest.StartTask(t, plan.Subs[1], task.Env{}).Process(0, envelopes...), "too long to store", "OnFailure.Oversized")

	_, err := plan.SetPolicy(task.Policy{Oversized: task.Skip}, "app")
	operatortest.Must(t, err)
	receiver := operatortest.StartTask(t, plan.Subs[1], task.Env{})
	operatortest.Must(t, receiver.Process(0, envelopes...))
	operatortest.WantEqual(t, operatortest.Written(receiver.Commit(operatortest.Unlimited)), []string{"k=\x00\x00\x00\x00\x00\x00\x00\x01"})
}
