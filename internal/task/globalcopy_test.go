package task_test

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/state"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

// globalOpener returns a function that opens one copy again and again, on one disk.
func globalOpener(t *testing.T) func(task.GlobalLog) *task.GlobalCopy {
	b := topology.New()
	kstream.To(kstream.From(b, in), out)
	ktable.Global(b, other)
	plan := operatortest.Plan(t, b)
	db, err := state.Open(state.Options{Logger: slog.New(slog.DiscardHandler)})
	operatortest.Must(t, err)
	t.Cleanup(func() { operatortest.Must(t, db.Close()) })
	return func(log task.GlobalLog) *task.GlobalCopy {
		c, err := plan.OpenGlobal(plan.Globals[0], db, log)
		operatortest.Must(t, err)
		return c
	}
}

func globalValue(t *testing.T, c *task.GlobalCopy, key string) string {
	readers := task.GlobalCopies{c}.Readers()
	defer readers.Release()
	row, err := readers[c.Topic].Lookup([]byte(key))
	operatortest.Must(t, err)
	return string(row.Value)
}

func TestAKeyInSeveralPartitionsLoadsAlikeInAnyOrder(t *testing.T) {
	for seed := range uint64(30) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			partitions, want := make([][]task.Record, 3), map[string]string{}
			log := task.GlobalLog{Starts: make([]int64, 3), Ends: make([]int64, 3), Tombstones: time.Hour}
			for at := range int64(25) {
				p := random.IntN(3)
				r := task.Record{Key: []byte(strconv.Itoa(random.IntN(5))), Time: at, Offset: log.Ends[p]}
				if random.IntN(3) > 0 {
					r.Value = fmt.Append(nil, at)
				}
				partitions[p], want[string(r.Key)] = append(partitions[p], r), string(r.Value)
				log.Ends[p]++
			}
			open := globalOpener(t)
			c := open(log)
			for c.Lacks() > 0 {
				p := random.Int32N(3)
				if left := partitions[p][c.Next[p]:]; len(left) > 0 {
					_, err := c.Apply(p, left[:1+random.IntN(len(left))])
					operatortest.Must(t, err)
				}
				if random.IntN(3) == 0 {
					c = open(log)
				}
			}
			for key, value := range want {
				operatortest.WantEqual(t, globalValue(t, c, key), value)
			}
		})
	}
}

func TestACopyIsKeptOnlyIfReadingOnMakesItRight(t *testing.T) {
	for name, c := range map[string]struct {
		now  task.GlobalLog
		kept bool
	}{
		"more was written":           {task.GlobalLog{Starts: []int64{2, 0}, Ends: []int64{9, 9}, Tombstones: time.Hour}, true},
		"the topic was made again":   {task.GlobalLog{ID: "new", Starts: []int64{0, 0}, Ends: []int64{9, 9}, Tombstones: time.Hour}, false},
		"unread records are gone":    {task.GlobalLog{Starts: []int64{3, 0}, Ends: []int64{9, 9}, Tombstones: time.Hour}, false},
		"one partition was cut back": {task.GlobalLog{Starts: []int64{0, 0}, Ends: []int64{1, 9}, Tombstones: time.Hour}, false},
		"it gained a partition":      {task.GlobalLog{Starts: []int64{0, 0, 0}, Ends: []int64{9, 9, 0}, Tombstones: time.Hour}, false},
		"deletions may be cleaned":   {task.GlobalLog{Starts: []int64{0, 0}, Ends: []int64{9, 9}, Tombstones: -1}, false},
	} {
		t.Run(name, func(t *testing.T) {
			open := globalOpener(t)
			_, err := open(task.GlobalLog{Starts: []int64{0, 0}, Ends: []int64{2, 0}}).Apply(0, operatortest.Log(0, "j=u", "k=v"))
			operatortest.Must(t, err)
			again := open(c.now)
			operatortest.WantEqual(t, globalValue(t, again, "k") == "v", c.kept)
			operatortest.WantEqual(t, again.Next, c.now.Starts)
		})
	}
}

func TestACopyOfAnEmptiedTopicOpensAgain(t *testing.T) {
	open, log := globalOpener(t), task.GlobalLog{Starts: []int64{5}, Ends: []int64{5}, Tombstones: time.Hour}
	open(log).CaughtUp()
	operatortest.WantEqual(t, open(log).Next, log.Starts)
}
