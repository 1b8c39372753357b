package task

import (
	"fmt"
	"log/slog"
	"sync/atomic"
	"testing"

	"github.com/weirstreams/weir/state"
)

func emptyStore(t *testing.T) *state.Store {
	db, err := state.Open(state.Options{Memory: 64 << 20, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	store, err := db.Store("rows", 0)
	if err != nil {
		t.Fatal(err)
	}
	return store
}

func TestAScanVisitsEachGroupOnceInBoundedPiecesAndLinearWork(t *testing.T) {
	for name, c := range map[string]struct{ groups, members, valueSize, written, mostRead int }{
		"giant groups":              {groups: 3, members: 40_000, valueSize: 1, mostRead: 3 * 17 * rowsAtOnce},
		"very many small groups":    {groups: 40_000, members: 2, valueSize: 1, mostRead: 81_000},
		"large rows":                {groups: 300, members: 1, valueSize: 64 << 10, written: 64 << 10, mostRead: 600},
		"rows that make large ones": {groups: 2000, members: 1, valueSize: 1, written: 16 << 10, mostRead: 2000 * 17},
	} {
		t.Run(name, func(t *testing.T) {
			store, ctx, value := emptyStore(t), &Context{}, make([]byte, c.valueSize)
			value[0] = 1
			for i := range c.groups * c.members {
				store.Put(fmt.Appendf(nil, "r%06d%06d", i/c.members, i%c.members), value)
			}
			read, visited := 0, 0
			step := ScanStore(ctx, store, []byte("r"), func(key []byte) []byte {
				read++
				return key[:len("r000000")]
			}, func(key []byte) error {
				want := fmt.Sprintf("r%06d", visited)
				visited, ctx.Outputs.written = visited+1, ctx.Outputs.written+c.written
				if string(key) != want {
					return fmt.Errorf("visited %s and not %s", key, want)
				}
				return nil
			})
			for cursor := []byte{}; cursor != nil; {
				ctx.Outputs.written = 0
				next, rows, err := step(cursor)
				if err != nil || rows > rowsAtOnce || ctx.Outputs.written > bytesAtOnce+c.written {
					t.Fatalf("a piece has %d rows and wrote %d bytes: %v", rows, ctx.Outputs.written, err)
				}
				cursor = next
			}
			if visited != c.groups || read > c.mostRead {
				t.Errorf("visited %d groups of %d, and read %d rows for that; want at most %d", visited, c.groups, read, c.mostRead)
			}
		})
	}
}

// The driver bounds what it feeds by Queued, and what is open by the budget of Run.
func TestABackfillKeepsToItsBudgetAndToBackpressureAndFreesWhatItHasTaken(t *testing.T) {
	const history, budget = 1000, 10
	taken, behind := 0, new(atomic.Bool)
	sub := &Sub{
		Inputs: []Input{{Topic: "in"}},
		Change: Change{Version: 1, Stages: 1, Backfills: []Backfill{{Name: "in.v1", Topic: "in", Stage: 1, Writes: []string{"moved"}}}},
		Wire: func(c *Context) error {
			c.Stages.OnBackfill("in", "step", func(*Record) error {
				taken++
				return nil
			})
			return nil
		},
	}
	env := Env{Partitions: map[string]int32{"in": 1}, Backpressure: func(string) *atomic.Bool { return behind }}
	task, err := NewTask(sub, 0, env, Checkpoint{Version: 1, Offsets: map[string]int64{"in": history}})
	if err != nil {
		t.Fatal(err)
	}
	defer task.Close()
	records := make([]Record, 2*history)
	for i := range records {
		records[i] = Record{Offset: int64(i), Value: []byte("value")}
	}
	size := records[0].Size()
	task.Feed(1, records, false)

	behind.Store(true)
	if task.Ready() {
		t.Error("the backfill would outrun the readers of its repartition")
	}
	behind.Store(false)
	for run := 1; run <= history/budget; run++ {
		err := task.Run(func(bytes int) bool { return bytes < budget*size })
		if err != nil || taken != run*budget || task.Queued(1) != (2*history-taken)*size {
			t.Fatalf("run %d has taken %d records in all, and left %d bytes: %v", run, taken, task.Queued(1), err)
		}
	}
	err = task.Run(func(int) bool { return true })
	task.Feed(1, records, false)
	if err != nil || taken != history || task.Queued(1) != 0 {
		t.Errorf("at its end it has taken %d records and holds %d bytes: %v", taken, task.Queued(1), err)
	}
}
