package operator_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
)

// away is a string serde whose service fails a number of calls.
type unavailable struct{ calls *int }

func (a unavailable) err() error {
	*a.calls--
	if *a.calls >= 0 {
		return fmt.Errorf("registry: %w", serde.ErrUnavailable)
	}
	return nil
}

func (a unavailable) Append(dst []byte, v string) ([]byte, error) { return append(dst, v...), a.err() }

func (a unavailable) Decode(src []byte) (string, error) { return string(src), a.err() }

func TestSerdeThatIsUnavailableIsWaitedForAndNothingIsSkipped(t *testing.T) {
	b, waits := topology.New(), []int{}
	kstream.To(kstream.From(b, topology.NewTopic("in", serde.String(), unavailable{new(2)})), topology.NewTopic("out", unavailable{new(1)}, serde.String()))
	task := operatortest.StartTask(t, operatortest.Plan(t, b).Subs[0], task.Env{Wait: func(_ error, tries int) error {
		waits = append(waits, tries)
		return nil
	}})
	operatortest.Must(t, task.Process(0, operatortest.Log(0, "k=v")...))
	operatortest.WantEqual(t, operatortest.Written(task.Commit(operatortest.Unlimited)), []string{"k=v"})
	operatortest.WantEqual(t, waits, []int{1, 2, 1})
}

func TestWaitThatGivesUpStopsTheTask(t *testing.T) {
	b, stopping := topology.New(), errors.New("stopping")
	kstream.To(kstream.From(b, topology.NewTopic("in", serde.String(), unavailable{new(1)})), outTopic)
	task := operatortest.StartTask(t, operatortest.Plan(t, b).Subs[0], task.Env{Wait: func(error, int) error { return stopping }})
	operatortest.WantEqual(t, errors.Is(task.Process(0, operatortest.Log(0, "k=v")...), stopping), true)
}

var inTopic, outTopic = operatortest.Strings("in"), operatortest.Strings("out")
