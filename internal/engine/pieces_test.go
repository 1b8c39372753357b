package engine_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/weirstreams/weir/internal/engine"
	"github.com/weirstreams/weir/internal/flow/flowtest"
)

const pieceLimit = 400

// shuffled returns the repartition records of one writer.
func shuffled(t *testing.T, id string, pairs ...string) []engine.Record {
	writer, _ := startShuffle(t, engine.Env{Limits: map[string]int{moved: pieceLimit}, WriterID: []byte(id)})
	flowtest.Must(t, writer.Process(0, flowtest.Log(0, pairs...)...))
	records := writer.Commit(flowtest.Unlimited).Writes[0].Records
	for _, r := range records {
		flowtest.WantEqual(t, len(r.Key)+len(r.Value) <= pieceLimit-128, true)
	}
	return records
}

func TestLargeRowsArriveOnceAndInOrderHoweverTheirPiecesMingle(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		want, pending := map[string][]string{}, [][]engine.Record{}
		for _, id := range []string{"x", "y", "z"} {
			for i := range 6 {
				want[id] = append(want[id], fmt.Sprint(id, "=", strings.Repeat(fmt.Sprint(i), 1<<random.IntN(12))))
			}
			pending = append(pending, shuffled(t, id, want[id]...))
		}
		var log []engine.Record
		for len(pending) > 0 {
			i := random.IntN(len(pending))
			pending[i][0].Offset = int64(len(log))
			log, pending[i] = append(log, pending[i][0]), pending[i][1:]
			pending = slices.DeleteFunc(pending, func(records []engine.Record) bool { return len(records) == 0 })
		}

		_, reader := startShuffle(t, engine.Env{})
		got := map[string][]string{}
		for fed, committed := 0, 0; committed < len(log); {
			next := min(len(log), fed+random.IntN(8))
			reader.Feed(0, slices.Clone(log[fed:next]), false)
			flowtest.Must(t, reader.Run(flowtest.Budget(1+random.IntN(5))))
			work := reader.Commit(flowtest.Unlimited)
			for _, pair := range flowtest.Written(work) {
				got[pair[:1]] = append(got[pair[:1]], pair)
			}
			if fed, committed = next, int(work.Checkpoint.Offsets[moved]); random.IntN(10) == 0 {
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
	_, reader := startShuffle(t, engine.Env{})
	flowtest.Must(t, reader.Process(0, pieces[:2]...))
	flowtest.WantEqual(t, reader.Ready(), false)
	flowtest.WantEqual(t, reader.Queued(0), 0) // or the fetcher would never bring the rest
}

func TestAMissingPieceStopsTheTask(t *testing.T) {
	pieces := shuffled(t, "x", "k="+strings.Repeat("v", 1000))
	_, reader := startShuffle(t, engine.Env{})
	flowtest.WantEqual(t, errors.Is(reader.Process(0, slices.Delete(pieces, 1, 2)...), engine.ErrMalformed), true)
}
