package operator_test

import (
	"errors"
	"testing"

	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/internal/testing/operatortest"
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
	start := func(t *testing.T, steps func(topology.Stream[string, string])) (*plan.Plan, *operatortest.Task) {
		b := topology.New()
		steps(kstream.WithValueSerde(kstream.From(b, operatortest.Strings("in")), writeOnly{serde.String()}))
		plan := operatortest.Plan(t, b)
		_, err := plan.SetPolicy(task.Policy{Undecodable: task.Skip, UserError: task.Skip}, "app")
		operatortest.Must(t, err)
		return plan, operatortest.StartTask(t, plan.Subs[0], task.Env{})
	}
	for _, value := range []string{"fails", "panics"} {
		t.Run("an internal record that "+value, func(t *testing.T) {
			plan, writer := start(t, func(s topology.Stream[string, string]) { kstream.Repartition(s, "moved") })
			operatortest.Must(t, writer.Process(0, operatortest.Log(0, "k="+value)...))
			envelopes := writer.Commit(operatortest.Unlimited).Writes[0].Records
			operatortest.WantError(t, operatortest.StartTask(t, plan.Subs[1], task.Env{}).Process(0, envelopes...), "unreadable")
		})
		t.Run("a stored value that "+value, func(t *testing.T) {
			_, task := start(t, func(s topology.Stream[string, string]) {
				rows := kstream.ToTable(s, "rows")
				ktable.To(ktable.Join(rows, rows, operatortest.Concat), operatortest.Strings("out"))
			})
			operatortest.Must(t, task.Process(0, operatortest.Log(0, "k="+value)...))
			_, err := task.Seal(operatortest.Unlimited)
			operatortest.WantError(t, err, "unreadable")
		})
	}
}
