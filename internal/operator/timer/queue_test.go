package timer_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/operator/timer"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
)

// delaying puts each record's key on a timer queue for the time in its value, or takes
// it off for a value that starts with "-", and sends it on when it is due.
func delaying(t *testing.T) *operatortest.Task {
	b := topology.New()
	source := plan.Opaque[plan.Edge[string, string]](kstream.From(b, operatortest.Strings("in"))).Reveal()
	n := source.Then(&plan.Node{Op: "Delay", Name: "delay", Stores: true, Wire: func(scope *plan.Scope) error {
		out, clock := operator.NewPipe[string, string](scope), scope.Task.Time.Clock(scope.Name)
		queue, err := timer.NewQueue(scope, 0, clock.Now, func(time int64, id, _ []byte) error {
			return out.Send(&operator.Message[string, string]{Key: string(id), Value: fmt.Sprint(time)})
		})
		operator.Listen(scope, func(m *operator.Message[string, string]) error {
			var due int64
			if _, err := fmt.Sscan(m.Value, &due); err != nil {
				return err
			}
			clock.Observe(m.Time)
			if due < 0 {
				queue.Remove(-due, []byte(m.Key))
			} else {
				queue.Put(due, []byte(m.Key), nil)
			}
			return nil
		})
		return err
	}})
	kstream.To(topology.Stream[string, string](plan.Hide(source.At(n))), operatortest.Strings("out"))
	return operatortest.StartTask(t, operatortest.Plan(t, b).Subs[0], task.Env{})
}

func TestAQueueFiresEachEntryOnceAndInOrderAcrossCommitsAndRestarts(t *testing.T) {
	type entry struct {
		due int
		key string
	}
	for seed := range uint64(10) {
		random, spread := rand.New(rand.NewPCG(seed, 0)), 1<<(seed+2)
		var pairs, want []string
		var waiting []entry
		for now := range 1500 {
			e, sign := entry{max(1, now-2+random.IntN(spread)), fmt.Sprint(random.IntN(3))}, ""
			if len(waiting) > 0 && random.IntN(4) == 0 {
				e, sign = waiting[random.IntN(len(waiting))], "-"
			}
			pairs = append(pairs, fmt.Sprint(e.key, "=", sign, e.due))
			waiting = slices.DeleteFunc(waiting, func(other entry) bool { return other == e })
			if sign == "" {
				waiting = append(waiting, e)
			}
			slices.SortFunc(waiting, func(a, b entry) int { return cmp.Or(a.due-b.due, cmp.Compare(a.key, b.key)) })
			for ; len(waiting) > 0 && waiting[0].due <= now; waiting = waiting[1:] {
				want = append(want, fmt.Sprint(waiting[0].key, "=", waiting[0].due))
			}
		}

		task := delaying(t)
		task.Feed(0, operatortest.Log(0, pairs...), false)
		var got []string
		for task.Ready() {
			operatortest.Must(t, task.Run(operatortest.Budget(1+random.IntN(40))))
			work := task.Commit(operatortest.Unlimited)
			got = append(got, operatortest.Written(work)...)
			if random.IntN(20) == 0 {
				task.Restart()
				next := work.Checkpoint.Offsets["in"]
				task.Feed(0, operatortest.Log(next, pairs[next:]...), false)
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("seed %d: got %d entries, want %d, or in another order", seed, len(got), len(want))
		}
	}
}
