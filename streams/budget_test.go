package streams

import (
	"slices"
	"testing"
	"time"
)

func TestSettlingIsHeldBackUnderABacklogWhileOwedKeysFit(t *testing.T) {
	config := Config{Workers: 2}.withDefaults()
	in := &instance{App: &App{config: config}, shares: config.shares(), tasks: map[taskID]*activeTask{}}
	for partition := range int32(8) {
		half := &activeTask{}
		half.owedBytes.Store(int64(partition % 2))
		in.tasks[taskID{partition: partition}] = half
	}
	for _, c := range []struct {
		backlog bool
		owed    int64
		want    time.Duration
	}{{false, 0, settleTime}, {true, 0, 25 * time.Millisecond}, {true, in.shares.owed + in.shares.loan, settleTime}} {
		in.owedBytes.Store(c.owed)
		if got := in.newBudget(time.Now(), 800*time.Millisecond, c.backlog, len(in.tasks)).perTask; got != c.want {
			t.Errorf("backlog %t, %d bytes owed: each task may settle for %v, want %v", c.backlog, c.owed, got, c.want)
		}
	}
}

func TestEveryTaskGetsItsPartOfACommit(t *testing.T) {
	for name, c := range map[string]struct {
		keyBytes   int // of the first task; those of the others take one
		together   bool
		owed, want []int
	}{
		"all owe more than fits":         {1, false, []int{99, 99, 99, 99}, []int{10, 10, 10, 10}},
		"what one leaves, a later gets":  {1, false, []int{99, 2, 99, 99}, []int{10, 2, 18, 10}},
		"one alone has it all":           {1, false, []int{99}, []int{40}},
		"one runs ahead of another":      {1, true, []int{99, 99}, []int{20, 20}},
		"one has a key beyond the whole": {50, false, []int{99, 99, 99, 99}, []int{1, 10, 10, 10}},
	} {
		in := &instance{shares: shares{open: 1, settle: 40}}
		in.openLimit.Store(1)
		b := in.newBudget(time.Now().Add(time.Hour), 0, false, len(c.owed)) // so that only bytes run out
		b.perTask = time.Hour
		allowances, settled := make([]*allowance, len(c.owed)), make([]int, len(c.owed))
		for i := 0; c.together && i < len(allowances); i++ {
			allowances[i] = b.draw(false)
		}
		for i, allowed := range allowances {
			if allowed == nil {
				allowed = b.draw(false)
			}
			for within := true; within && settled[i] < c.owed[i]; settled[i]++ {
				within = allowed.spend(c.keyBytes)
			}
			allowed.end()
			c.keyBytes = 1
		}
		if !slices.Equal(settled, c.want) {
			t.Errorf("%s: the tasks settled %v keys, want %v", name, settled, c.want)
		}
	}
}

func TestTimeIsKeptForTheTasksThatHaveYetToSettle(t *testing.T) {
	in := &instance{shares: shares{open: 1, settle: 40}}
	in.openLimit.Store(1)
	b := in.newBudget(time.Now(), 0, false, 2)
	b.deadline, b.partTime, b.perTask = time.Now().Add(time.Hour), time.Hour, time.Hour // the first half has passed
	if b.draw(false).spend(1) {
		t.Error("the first task may go on into the second's time")
	}
	if !b.draw(false).spend(1) {
		t.Error("the second task may not use its own time")
	}
}
