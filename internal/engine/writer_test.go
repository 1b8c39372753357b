package engine_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/weirstreams/weir/internal/engine"
	"github.com/weirstreams/weir/internal/flow/flowtest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/ktable"
)

func TestRepartitionRecordsHaveUniqueKeysAndAreNeverNull(t *testing.T) {
	const limit = 400
	writer, _ := startShuffle(t, engine.Env{Partitions: map[string]int32{moved: 4}, Limits: map[string]int{moved: limit}})
	seen := map[string]bool{}
	for commit := range 4 {
		if commit == 2 {
			writer.Restart()
		}
		flowtest.Must(t, writer.Process(0, flowtest.Log(int64(commit)*200, slices.Repeat([]string{"same=∅", "same=value"}, 100)...)...))
		for _, r := range writer.Commit(flowtest.Unlimited).Writes[0].Records {
			if len(r.Key) == 0 || seen[string(r.Key)] || r.Value == nil {
				t.Fatalf("compaction could remove the record with key %q and value %q", r.Key, r.Value)
			}
			seen[string(r.Key)] = true
			flowtest.WantEqual(t, r.Partition, engine.Murmur2.Place([]byte("same"), 4))
			flowtest.WantEqual(t, len(r.Key)+len(r.Value) < limit, true)
		}
	}
	flowtest.WantEqual(t, len(seen) > 4, true)
}

func TestOversizedOutputNamesItsKeySizeAndLimit(t *testing.T) {
	b := topology.New()
	ktable.To(ktable.From(b, in), out)
	task := flowtest.StartTask(t, flowtest.Plan(t, b).Subs[0], engine.Env{Limits: map[string]int{"out": 1000}})
	err := task.Process(0, flowtest.Log(0, "small=v", "big="+strings.Repeat("v", 1000))...)
	flowtest.WantError(t, err, `key "big"`, "1003 bytes", `"out"`, "max.message.bytes is 1000", "raise that to")
}
