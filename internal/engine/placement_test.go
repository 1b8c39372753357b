package engine_test

import (
	"testing"

	"github.com/weirstreams/weir/internal/engine"
	"github.com/weirstreams/weir/internal/flow/flowtest"
)

func TestKeyHeadersArePartialUntilEveryInputHasShownOne(t *testing.T) {
	sub, headers := planOf(t, joinInPlace).Subs[0], &engine.KeyHeaders{}
	flowtest.WantEqual(t, headers.Partial(sub), false)
	flowtest.Must(t, headers.Agree(sub, map[string][]byte{"in": {}}))
	flowtest.WantEqual(t, headers.Partial(sub), true)

	err := headers.Agree(sub, map[string][]byte{"other": {0, 0, 0, 0, 9}})
	flowtest.WantError(t, err, `"other" has keys with schema id 9`, `"in" has keys with no header`)
	flowtest.WantEqual(t, engine.Misplaced(err), true)

	flowtest.Must(t, headers.Agree(sub, map[string][]byte{"other": {}}))
	flowtest.WantEqual(t, headers.Partial(sub), false)
}

func TestKeyThatNoKnownPartitionerExplainsIsSaidToBeSo(t *testing.T) {
	task := flowtest.StartTask(t, planOf(t, joinInPlace).Subs[0], engine.Env{Partitions: counts{"in": 1000, "other": 1000}})
	flowtest.WantError(t, task.Process(0, flowtest.Log(0, "k=v")...), "another partitioner, or partitions were added", "ktable.Repartition")
}
