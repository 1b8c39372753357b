package engine_test

import (
	"strings"
	"testing"

	"github.com/weirstreams/weir/internal/engine"
	"github.com/weirstreams/weir/internal/flow/flowtest"
	"github.com/weirstreams/weir/serde"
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

	// A key that was taken under a higher limit is found out only at the seal.
	flowtest.Must(t, task.Process(0, flowtest.Log(1, strings.Repeat("k", 700)+"=v")...))
	task.Limits["app-in-changelog"] = 700
	_, err := task.Seal(flowtest.Unlimited)
	flowtest.WantError(t, err, `store "in"`, `key "kkk`, `"app-in-changelog"`, "max.message.bytes is 700", "raise that to 840")
}

func TestARowWithAKeyThatNoStoreCanHoldIsLeftOutPastTheRepartitionToo(t *testing.T) {
	b := topology.New()
	ktable.To(ktable.Count(ktable.GroupBy(ktable.From(b, in), "groups", serde.String(), flowtest.ByValue), "sizes"), flowtest.Numbers("sizes"))
	plan, long := flowtest.Plan(t, b), []byte(strings.Repeat("k", 1<<20+1))
	sender := flowtest.StartTask(t, plan.Subs[0], engine.Env{})
	shuffle := sender.Shuffle("app-groups-repartition")
	for _, row := range []engine.Row{{Key: long, Value: []byte{}}, {Key: long, Old: []byte{}}, {Key: []byte("k"), Value: []byte{}}} {
		flowtest.Must(t, shuffle.Write(&row)) // as a release that did not check has
	}
	envelopes := sender.Commit(flowtest.Unlimited).Writes[0].Records
	for i := range envelopes {
		envelopes[i].Offset = int64(i)
	}
	flowtest.WantError(t, flowtest.StartTask(t, plan.Subs[1], engine.Env{}).Process(0, envelopes...), "too long to store", "OnFailure.Oversized")

	_, err := plan.SetPolicy(engine.Policy{Oversized: engine.Skip}, "app")
	flowtest.Must(t, err)
	receiver := flowtest.StartTask(t, plan.Subs[1], engine.Env{})
	flowtest.Must(t, receiver.Process(0, envelopes...))
	flowtest.WantEqual(t, flowtest.Written(receiver.Commit(flowtest.Unlimited)), []string{"k=\x00\x00\x00\x00\x00\x00\x00\x01"})
}
