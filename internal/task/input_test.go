package task_test

import (
	"fmt"
	"testing"

	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

var in, other, out = operatortest.Strings("in"), operatortest.Strings("other"), operatortest.Strings("out")

// startMerge runs a task that copies two inputs to one output.
func startMerge(t *testing.T) *operatortest.Task {
	b := topology.New()
	left, right := kstream.From(b, in), kstream.From(b, other)
	kstream.To(left, out)
	kstream.To(right, out)
	ktable.Join(kstream.ToTable(left, "left"), kstream.ToTable(right, "right"), operatortest.Concat) // puts them in one task
	return operatortest.StartTask(t, operatortest.Plan(t, b).Subs[0], task.Env{})
}

func at(times ...int64) (records []task.Record) {
	for offset, time := range times {
		records = append(records, task.Record{Key: []byte("t"), Value: fmt.Append(nil, time), Time: time, Offset: int64(offset)})
	}
	return records
}

func wantCommit(t *testing.T, task *operatortest.Task, want ...string) task.Checkpoint {
	t.Helper()
	work := task.Commit(operatortest.Unlimited)
	operatortest.WantEqual(t, operatortest.Written(work), want)
	return work.Checkpoint
}

func TestInputsAreMergedByTimeAndEachKeepsItsOrder(t *testing.T) {
	task := startMerge(t)
	task.Feed(0, at(2, 5, 1), false)
	operatortest.Must(t, task.Process(1, at(1, 3, 4)...))
	checkpoint := wantCommit(t, task, "t=1", "t=2", "t=3", "t=4", "t=5", "t=1")
	operatortest.WantEqual(t, checkpoint.Offsets, map[string]int64{"in": 3, "other": 3})
	operatortest.WantEqual(t, task.Queued(0)+task.Queued(1), 0)
}

func TestTaskWaitsForAnInputThatIsBehind(t *testing.T) {
	task := startMerge(t)
	task.Feed(1, nil, true)
	operatortest.Must(t, task.Process(0, at(2)...))
	operatortest.WantEqual(t, task.Ready() || task.Dirty(), false)

	task.Feed(1, at(1), true)
	operatortest.Must(t, task.Run(operatortest.Unlimited))
	wantCommit(t, task, "t=1")

	operatortest.Must(t, task.Process(1))
	wantCommit(t, task, "t=2")
}

func TestTransactionMarkerOnlyMovesThePosition(t *testing.T) {
	tk := startMerge(t)
	operatortest.Must(t, tk.Process(0, task.Record{Control: true, Offset: 7, Time: 99}))
	checkpoint := wantCommit(t, tk)
	operatortest.WantEqual(t, checkpoint.Offsets["in"], 8)
}

func TestTaskHaltsShortOfTheRecordThatItIsTold(t *testing.T) {
	task := startMerge(t)
	task.HaltAt("in", 2)
	operatortest.Must(t, task.Process(0, at(1, 2, 3, 4)...))
	operatortest.WantEqual(t, wantCommit(t, task, "t=1", "t=2").Offsets["in"], 2)
	operatortest.WantEqual(t, task.Halted() && !task.Ready(), true)
}

const moved = "app-moved-repartition"

// startShuffle runs both ends of a repartition.
func startShuffle(t *testing.T, env task.Env) (writer, reader *operatortest.Task) {
	b := topology.New()
	kstream.To(kstream.Repartition(kstream.From(b, in), "moved"), out)
	subs := operatortest.Plan(t, b).Subs
	return operatortest.StartTask(t, subs[0], env), operatortest.StartTask(t, subs[1], task.Env{})
}

func TestCommitWithinAnEnvelopeResumesAtTheNextRow(t *testing.T) {
	writer, reader := startShuffle(t, task.Env{})
	operatortest.Must(t, writer.Process(0, operatortest.Log(0, "a=1", "b=2", "c=3")...))
	envelopes := writer.Commit(operatortest.Unlimited).Writes[0].Records
	operatortest.WantEqual(t, len(envelopes), 1)
	envelopes[0].Offset = 10

	reader.Feed(0, envelopes, false)
	operatortest.Must(t, reader.Run(operatortest.Budget(2)))
	checkpoint := wantCommit(t, reader, "a=1", "b=2")
	operatortest.WantEqual(t, checkpoint.Offsets[moved], 10)
	operatortest.WantEqual(t, checkpoint.Rows[moved], 2)

	reader.Restart()
	operatortest.Must(t, reader.Process(0, envelopes...))
	checkpoint = wantCommit(t, reader, "c=3")
	operatortest.WantEqual(t, checkpoint.Offsets[moved], 11)
	operatortest.WantEqual(t, len(checkpoint.Rows), 0)
}

func TestForeignRecordInARepartitionTopicStopsTheTask(t *testing.T) {
	for value, cause := range map[string]string{"∅": "not in weir's format", "\x01": "not in weir's format", "\x03rows": "format 3"} {
		_, reader := startShuffle(t, task.Env{})
		operatortest.WantError(t, reader.Process(0, operatortest.Log(4, "k="+value)...), `"app-moved-repartition" partition 0 offset 4`, cause)
	}
}
