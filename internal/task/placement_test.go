package task_test

import (
	"testing"

	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/ktable"
)

func TestKeyHeadersArePartialUntilEveryInputHasShownOne(t *testing.T) {
	sub, headers := copartitionedJoin(t), &task.KeyHeaders{}
	operatortest.WantEqual(t, headers.Partial(sub), false)
	operatortest.Must(t, headers.Agree(sub, map[string][]byte{"in": {}}))
	operatortest.WantEqual(t, headers.Partial(sub), true)

	err := headers.Agree(sub, map[string][]byte{"other": {0, 0, 0, 0, 9}})
	operatortest.WantError(t, err, `"other" has keys with schema id 9`, `"in" has keys with no header`)
	operatortest.WantEqual(t, task.Misplaced(err), true)

	operatortest.Must(t, headers.Agree(sub, map[string][]byte{"other": {}}))
	operatortest.WantEqual(t, headers.Partial(sub), false)
}

func TestKeyThatNoKnownPartitionerExplainsIsSaidToBeSo(t *testing.T) {
	task := operatortest.StartTask(t, copartitionedJoin(t), task.Env{Partitions: map[string]int32{"in": 1000, "other": 1000}})
	operatortest.WantError(t, task.Process(0, operatortest.Log(0, "k=v")...), "another partitioner, or partitions were added", "ktable.Repartition")
}

func copartitionedJoin(t *testing.T) *task.Sub {
	b := topology.New()
	ktable.To(ktable.Join(ktable.From(b, in), ktable.From(b, other), operatortest.Concat), out)
	return operatortest.Plan(t, b).Subs[0]
}
