package engine_test

import (
	"fmt"
	"testing"

	"github.com/weirstreams/weir/internal/engine"
	"github.com/weirstreams/weir/internal/flow/flowtest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

var in, other, out = flowtest.Strings("in"), flowtest.Strings("other"), flowtest.Strings("out")

// startMerge runs a task that copies two inputs to one output.
func startMerge(t *testing.T) *flowtest.Task {
	b := topology.New()
	left, right := kstream.From(b, in), kstream.From(b, other)
	kstream.To(left, out)
	kstream.To(right, out)
	ktable.Join(kstream.ToTable(left, "left"), kstream.ToTable(right, "right"), flowtest.Concat) // puts them in one task
	return flowtest.StartTask(t, flowtest.Plan(t, b).Subs[0], engine.Env{})
}

func at(times ...int64) (records []engine.Record) {
	for offset, time := range times {
		records = append(records, engine.Record{Key: []byte("t"), Value: fmt.Append(nil, time), Time: time, Offset: int64(offset)})
	}
	return records
}

func wantCommit(t *testing.T, task *flowtest.Task, want ...string) engine.Checkpoint {
	t.Helper()
	work := task.Commit(flowtest.Unlimited)
	flowtest.WantEqual(t, flowtest.Written(work), want)
	return work.Checkpoint
}

func TestInputsAreMergedByTimeAndEachKeepsItsOrder(t *testing.T) {
	task := startMerge(t)
	task.Feed(0, at(2, 5, 1), false)
	flowtest.Must(t, task.Process(1, at(1, 3, 4)...))
	checkpoint := wantCommit(t, task, "t=1", "t=2", "t=3", "t=4", "t=5", "t=1")
	flowtest.WantEqual(t, checkpoint.Offsets, map[string]int64{"in": 3, "other": 3})
	flowtest.WantEqual(t, task.Queued(0)+task.Queued(1), 0)
}

func TestTaskWaitsForAnInputThatIsBehind(t *testing.T) {
	task := startMerge(t)
	task.Feed(1, nil, true)
	flowtest.Must(t, task.Process(0, at(2)...))
	flowtest.WantEqual(t, task.Ready() || task.Dirty(), false)

	task.Feed(1, at(1), true)
	flowtest.Must(t, task.Run(flowtest.Unlimited))
	wantCommit(t, task, "t=1")

	flowtest.Must(t, task.Process(1))
	wantCommit(t, task, "t=2")
}

func TestTransactionMarkerOnlyMovesThePosition(t *testing.T) {
	task := startMerge(t)
	flowtest.Must(t, task.Process(0, engine.Record{Control: true, Offset: 7, Time: 99}))
	checkpoint := wantCommit(t, task)
	flowtest.WantEqual(t, checkpoint.Offsets["in"], 8)
}

func TestTaskHaltsShortOfTheRecordThatItIsTold(t *testing.T) {
	task := startMerge(t)
	task.HaltAt("in", 2)
	flowtest.Must(t, task.Process(0, at(1, 2, 3, 4)...))
	flowtest.WantEqual(t, wantCommit(t, task, "t=1", "t=2").Offsets["in"], 2)
	flowtest.WantEqual(t, task.Halted() && !task.Ready(), true)
}

const moved = "app-moved-repartition"

// startShuffle runs both ends of a repartition.
func startShuffle(t *testing.T, env engine.Env) (writer, reader *flowtest.Task) {
	b := topology.New()
	kstream.To(kstream.Repartition(kstream.From(b, in), "moved"), out)
	subs := flowtest.Plan(t, b).Subs
	return flowtest.StartTask(t, subs[0], env), flowtest.StartTask(t, subs[1], engine.Env{})
}

func TestCommitWithinAnEnvelopeResumesAtTheNextRow(t *testing.T) {
	writer, reader := startShuffle(t, engine.Env{})
	flowtest.Must(t, writer.Process(0, flowtest.Log(0, "a=1", "b=2", "c=3")...))
	envelopes := writer.Commit(flowtest.Unlimited).Writes[0].Records
	flowtest.WantEqual(t, len(envelopes), 1)
	envelopes[0].Offset = 10

	reader.Feed(0, envelopes, false)
	flowtest.Must(t, reader.Run(flowtest.Budget(2)))
	checkpoint := wantCommit(t, reader, "a=1", "b=2")
	flowtest.WantEqual(t, checkpoint.Offsets[moved], 10)
	flowtest.WantEqual(t, checkpoint.Rows[moved], 2)

	reader.Restart()
	flowtest.Must(t, reader.Process(0, envelopes...))
	checkpoint = wantCommit(t, reader, "c=3")
	flowtest.WantEqual(t, checkpoint.Offsets[moved], 11)
	flowtest.WantEqual(t, len(checkpoint.Rows), 0)
}

func TestForeignRecordInARepartitionTopicStopsTheTask(t *testing.T) {
	for value, cause := range map[string]string{"∅": "not in weir's format", "\x01": "not in weir's format", "\x03rows": "format 3"} {
		_, reader := startShuffle(t, engine.Env{})
		flowtest.WantError(t, reader.Process(0, flowtest.Log(4, "k="+value)...), `"app-moved-repartition" partition 0 offset 4`, cause)
	}
}
