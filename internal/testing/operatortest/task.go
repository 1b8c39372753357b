package operatortest

import (
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/state"
)

// A Task is partition 0 of a sub-topology, driven step by step. It shows what
// the test driver hides: budgets, limits, checkpoints and internal records.
type Task struct {
	*task.Task
	t          testing.TB
	sub        *task.Sub
	env        task.Env
	checkpoint task.Checkpoint
}

// StartTask runs a sub-topology until the test ends. It fills in what env lacks;
// a topic has one partition unless env says otherwise.
func StartTask(t testing.TB, sub *task.Sub, env task.Env) *Task {
	t.Helper()
	db, err := state.Open(state.Options{Logger: slog.New(slog.DiscardHandler)})
	Must(t, err)
	t.Cleanup(func() { Must(t, db.Close()) })

	counts, offsets := map[string]int32{}, map[string]int64{}
	for _, in := range sub.Inputs {
		counts[in.Topic], offsets[in.Topic] = 1, 0
	}
	for _, out := range sub.Outputs {
		counts[out.Topic] = 1
	}
	for _, topic := range sub.Repartitions {
		counts[topic] = 1
	}
	maps.Copy(counts, env.Partitions)
	env.Partitions, env.Placements, env.Stores = counts, &task.Placements{}, map[string]*state.Store{}
	for _, store := range sub.Stores {
		env.Stores[store.Name], err = db.Store(store.Name, 0)
		Must(t, err)
	}
	task := &Task{t: t, sub: sub, env: env, checkpoint: task.Checkpoint{Offsets: offsets}}
	task.Restart()
	return task
}

// Restart drops all that is not committed, the queued input included.
func (t *Task) Restart() {
	t.t.Helper()
	for _, store := range t.env.Stores {
		store.Abort()
	}
	t.env.WriterID = append(slices.Clip(t.env.WriterID), 'w')
	var err error
	t.Task, err = task.NewTask(t.sub, 0, t.env, t.checkpoint)
	Must(t.t, err)
}

// Process feeds an input, which is then not behind, and runs while it can.
func (t *Task) Process(input int, records ...task.Record) error {
	t.Feed(input, records, false)
	return t.Run(Unlimited)
}

// Commit seals within a budget and commits the work.
func (t *Task) Commit(more func(int) bool) *task.Work {
	t.t.Helper()
	work, err := t.Seal(more)
	Must(t.t, err)
	for _, changes := range work.Changes {
		Must(t.t, changes.Commit(work.Checkpoint.Commits))
	}
	t.checkpoint = work.Checkpoint
	return work
}

// Unlimited is a budget that never runs out.
func Unlimited(int) bool { return true }

// Budget returns a budget for n records or keys.
func Budget(n int) func(int) bool {
	return func(int) bool {
		n--
		return n > 0
	}
}

// Log returns a record for each "key=value". Their offsets start at first, and
// their times are their offsets.
func Log(first int64, pairs ...string) (records []task.Record) {
	for i, pair := range pairs {
		key, value, _ := strings.Cut(pair, "=")
		r := task.Record{Key: []byte(key), Offset: first + int64(i), Time: first + int64(i)}
		if value != "∅" {
			r.Value = []byte(value)
		}
		records = append(records, r)
	}
	return records
}

// Written returns a commit's outputs in their order, each as "key=value".
func Written(work *task.Work) (pairs []string) {
	for _, write := range work.Writes {
		for _, r := range write.Records {
			pairs = append(pairs, text(string(r.Key), r.Key == nil)+"="+text(string(r.Value), r.Value == nil))
		}
	}
	return pairs
}
