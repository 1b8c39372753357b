package task_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/ktable"
)

func TestRepartitionRecordsHaveUniqueKeysAndAreNeverNull(t *testing.T) {
	const limit = 400
	writer, _ := startShuffle(t, task.Env{Partitions: map[string]int32{moved: 4}, Limits: map[string]int{moved: limit}})
	seen := map[string]bool{}
	for commit := range 4 {
		if commit == 2 {
			writer.Restart()
		}
		operatortest.Must(t, writer.Process(0, operatortest.Log(int64(commit)*200, slices.Repeat([]string{"same=∅", "same=value"}, 100)...)...))
		for _, r := range writer.Commit(operatortest.Unlimited).Writes[0].Records {
			if len(r.Key) == 0 || seen[string(r.Key)] || r.Value == nil {
				t.Fatalf("compaction could remove the record with key %q and value %q", r.Key, r.Value)
			}
			seen[string(r.Key)] = true
			operatortest.WantEqual(t, r.Partition, task.Murmur2.Place([]byte("same"), 4))
			operatortest.WantEqual(t, len(r.Key)+len(r.Value) < limit, true)
		}
	}
	operatortest.WantEqual(t, len(seen) > 4, true)
}

func TestOversizedOutputNamesItsKeySizeAndLimit(t *testing.T) {
	b := topology.New()
	ktable.To(ktable.From(b, in), out)
	task := operatortest.StartTask(t, operatortest.Plan(t, b).Subs[0], task.Env{Limits: map[string]int{"out": 1000}})
	err := task.Process(0, operatortest.Log(0, "small=v", "big="+strings.Repeat("v", 1000))...)
	operatortest.WantError(t, err, `key "big"`, "1003 bytes", `"out"`, "max.message.bytes is 1000", "raise that to")
}
