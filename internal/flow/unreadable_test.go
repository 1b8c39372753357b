package flow_test

import (
	"errors"
	"testing"

	"github.com/weirstreams/weir/internal/engine"
	"github.com/weirstreams/weir/internal/flow/flowtest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

type writeOnly struct{ serde.Serde[string] }

func (writeOnly) Decode(src []byte) (string, error) {
	if string(src) == "panics" {
		panic("unreadable")
	}
	return "", errors.New("unreadable")
}

// The test driver finds such a serde as soon as it is declared, and an app only here.
func TestWhatWeirWroteAndCannotReadStopsATaskWhateverThePolicy(t *testing.T) {
	start := func(t *testing.T, steps func(topology.Stream[string, string])) (*engine.Plan, *flowtest.Task) {
		b := topology.New()
		steps(kstream.WithValueSerde(kstream.From(b, flowtest.Strings("in")), writeOnly{serde.String()}))
		plan := flowtest.Plan(t, b)
		_, err := plan.SetPolicy(engine.Policy{Undecodable: engine.Skip, UserError: engine.Skip}, "app")
		flowtest.Must(t, err)
		return plan, flowtest.StartTask(t, plan.Subs[0], engine.Env{})
	}
	for _, value := range []string{"fails", "panics"} {
		t.Run("an internal record that "+value, func(t *testing.T) {
			plan, writer := start(t, func(s topology.Stream[string, string]) { kstream.Repartition(s, "moved") })
			flowtest.Must(t, writer.Process(0, flowtest.Log(0, "k="+value)...))
			envelopes := writer.Commit(flowtest.Unlimited).Writes[0].Records
			flowtest.WantError(t, flowtest.StartTask(t, plan.Subs[1], engine.Env{}).Process(0, envelopes...), "unreadable")
		})
		t.Run("a stored value that "+value, func(t *testing.T) {
			_, task := start(t, func(s topology.Stream[string, string]) {
				rows := kstream.ToTable(s, "rows")
				ktable.To(ktable.Join(rows, rows, flowtest.Concat), flowtest.Strings("out"))
			})
			flowtest.Must(t, task.Process(0, flowtest.Log(0, "k="+value)...))
			_, err := task.Seal(flowtest.Unlimited)
			flowtest.WantError(t, err, "unreadable")
		})
	}
}
