package runtime

import (
	"slices"
	"testing"
	"time"

	"github.com/weirstreams/weir/internal/protocol"
)

func TestFlushingIsThrottledUnderABacklogWhileDirtyKeysFit(t *testing.T) {
	m := newMemory(512 << 20)
	s := newTaskSet(&services{env: &env{App: &App{Config: Config{Workers: 2}}, memory: m}}, nil)
	var ids []protocol.TaskID
	for partition := range int32(8) {
		id, half := protocol.TaskID{Partition: partition}, &runner{}
		half.dirty.Store(true)
		half.dirtyBytes.Store(int64(partition % 2))
		s.runners[id], ids = half, append(ids, id)
	}
	for _, c := range []struct {
		backlog bool
		dirty   int64
		want    time.Duration
	}{{false, 0, flushTime}, {true, 0, 25 * time.Millisecond}, {true, m.dirty + m.loan, flushTime}} {
		m.dirtyUsed.Store(c.dirty)
		s.seal(ids, 800*time.Millisecond, c.backlog)
		if got := s.runners[ids[0]].sealWith.Load().perTask; got != c.want {
			t.Errorf("backlog %t, %d dirty bytes: each task may flush for %v, want %v", c.backlog, c.dirty, got, c.want)
		}
	}
}

// budgetOf40 has that many bytes.
func budgetOf40(now time.Time, tasks int) *budget {
	m := &memory{open: 1, flush: 40}
	m.openLimit.Store(1)
	return newBudget(m, now, tasks)
}

func TestEveryTaskGetsItsPartOfACommit(t *testing.T) {
	for name, c := range map[string]struct {
		keyBytes    int // of the first task; those of the others take one
		together    bool
		dirty, want []int
	}{
		"all have more than fits":        {1, false, []int{99, 99, 99, 99}, []int{10, 10, 10, 10}},
		"what one leaves, a later gets":  {1, false, []int{99, 2, 99, 99}, []int{10, 2, 18, 10}},
		"one alone has it all":           {1, false, []int{99}, []int{40}},
		"one runs ahead of another":      {1, true, []int{99, 99}, []int{20, 20}},
		"one has a key beyond the whole": {50, false, []int{99, 99, 99, 99}, []int{1, 10, 10, 10}},
	} {
		b := budgetOf40(time.Now().Add(time.Hour), len(c.dirty)) // so that only bytes run out
		b.perTask = time.Hour
		allowances, flushed := make([]*allowance, len(c.dirty)), make([]int, len(c.dirty))
		for i := 0; c.together && i < len(allowances); i++ {
			allowances[i] = b.draw(false)
		}
		for i, allowed := range allowances {
			if allowed == nil {
				allowed = b.draw(false)
			}
			for within := true; within && flushed[i] < c.dirty[i]; flushed[i]++ {
				within = allowed.spend(c.keyBytes)
			}
			allowed.end()
			c.keyBytes = 1
		}
		if !slices.Equal(flushed, c.want) {
			t.Errorf("%s: the tasks flushed %v keys, want %v", name, flushed, c.want)
		}
	}
}

func TestTimeIsKeptForTheTasksThatHaveYetToFlush(t *testing.T) {
	b := budgetOf40(time.Now(), 2)
	b.deadline, b.partTime, b.perTask = time.Now().Add(time.Hour), time.Hour, time.Hour // the first half has passed
	if b.draw(false).spend(1) {
		t.Error("the first task may go on into the second's time")
	}
	if !b.draw(false).spend(1) {
		t.Error("the second task may not use its own time")
	}
}
