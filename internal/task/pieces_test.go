package task_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/internal/testing/operatortest"
)

const pieceLimit = 400

// shuffled returns the repartition records of one writer.
func shuffled(t *testing.T, id string, pairs ...string) []task.Record {
	writer, _ := startShuffle(t, task.Env{Limits: map[string]int{moved: pieceLimit}, WriterID: []byte(id)})
	operatortest.Must(t, writer.Process(0, operatortest.Log(0, pairs...)...))
	records := writer.Commit(operatortest.Unlimited).Writes[0].Records
	for _, r := range records {
		operatortest.WantEqual(t, len(r.Key)+len(r.Value) <= pieceLimit-128, true)
	}
	return records
}

func TestLargeRowsArriveOnceAndInOrderHoweverTheirPiecesMingle(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		want, pending := map[string][]string{}, [][]task.Record{}
		for _, id := range []string{"x", "y", "z"} {
			for i := range 6 {
				want[id] = append(want[id], fmt.Sprint(id, "=", strings.Repeat(fmt.Sprint(i), 1<<random.IntN(12))))
			}
			pending = append(pending, shuffled(t, id, want[id]...))
		}
		var log []task.Record
		for len(pending) > 0 {
			i := random.IntN(len(pending))
			pending[i][0].Offset = int64(len(log))
			log, pending[i] = append(log, pending[i][0]), pending[i][1:]
			pending = slices.DeleteFunc(pending, func(records []task.Record) bool { return len(records) == 0 })
		}

		_, reader := startShuffle(t, task.Env{})
		got := map[string][]string{}
		for fed, committed := 0, 0; committed < len(log); {
			next := min(len(log), fed+random.IntN(8))
			reader.Feed(0, slices.Clone(log[fed:next]), false)
			operatortest.Must(t, reader.Run(operatortest.Budget(1+random.IntN(5))))
			work := reader.Commit(operatortest.Unlimited)
			for _, pair := range operatortest.Written(work) {
				got[pair[:1]] = append(got[pair[:1]], pair)
			}
			fed, committed = next, int(work.Checkpoint.Offsets[moved])
			if random.IntN(10) == 0 {
				reader.Restart()
				fed = committed
			}
		}
		for id := range want {
			if !slices.Equal(got[id], want[id]) {
				t.Fatalf("seed %d: writer %s sent %.20q, and %.20q arrived", seed, id, want[id], got[id])
			}
		}
	}
}

func TestAnInputThatWaitsForPiecesHasNothingQueued(t *testing.T) {
	pieces := shuffled(t, "x", "k="+strings.Repeat("v", 1000))
	_, reader := startShuffle(t, task.Env{})
	operatortest.Must(t, reader.Process(0, pieces[:2]...))
	operatortest.WantEqual(t, reader.Ready(), false)
	operatortest.WantEqual(t, reader.Queued(0), 0) // or the fetcher would never bring the rest
}

func TestAMissingPieceStopsTheTask(t *testing.T) {
	pieces := shuffled(t, "x", "k="+strings.Repeat("v", 1000))
	_, reader := startShuffle(t, task.Env{})
	operatortest.WantEqual(t, errors.Is(reader.Process(0, slices.Delete(pieces, 1, 2)...), task.ErrMalformed), true)
}
