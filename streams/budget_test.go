package streams

import (
	"slices"
	"testing"
	"time"
)

func TestSettlingIsHeldBackUnderABacklogWhileOwedKeysFit(t *testing.T) {
	config := Config{Workers: 2}.withDefaults()
	in := &instance{App: &App{config: config}, shares: config.shares(), tasks: map[taskID]*task{}}
	for partition := range int32(8) {
		half := &task{}
		half.owedBytes.Store(int64(partition % 2))
		in.tasks[taskID{partition: partition}] = half
	}
	for _, c := range []struct {
		backlog bool
		owed    int64
		want    time.Duration
	}{{false, 0, settleTime}, {true, 0, 25 * time.Millisecond}, {true, in.shares.owed + in.shares.loan, settleTime}} {
		in.owedBytes.Store(c.owed)
		if got := in.newBudget(time.Now(), 800*time.Millisecond, c.backlog).perTask; got != c.want {
			t.Errorf("backlog %t, %d bytes owed: each task may settle for %v, want %v", c.backlog, c.owed, got, c.want)
		}
	}
}

func TestEveryTaskThatOwesGetsItsPartOfACommit(t *testing.T) {
	for name, c := range map[string]struct{ owed, want []int }{
		"all owe more than fits":     {[]int{99, 99, 99, 99}, []int{10, 10, 10, 10}},
		"what one leaves, later get": {[]int{99, 2, 99, 99}, []int{10, 2, 18, 10}},
		"one alone has it all":       {[]int{99, 0, 0, 0}, []int{40, 0, 0, 0}},
	} {
		config := Config{Workers: 2}.withDefaults()
		in := &instance{App: &App{config: config}, shares: shares{open: 1, settle: 40}, tasks: map[taskID]*task{}}
		in.openLimit.Store(1)
		for partition, keys := range c.owed {
			owing := &task{}
			owing.owedBytes.Store(int64(keys))
			in.tasks[taskID{partition: int32(partition)}] = owing
		}
		b := in.newBudget(time.Now().Add(time.Hour), 0, false) // so that only bytes run out
		b.perTask = time.Hour
		settled := make([]int, len(c.owed))
		for partition, keys := range c.owed {
			more := b.draw(in.tasks[taskID{partition: int32(partition)}], false)
			for within := true; within && settled[partition] < keys; settled[partition]++ {
				within = more(1)
			}
		}
		if !slices.Equal(settled, c.want) {
			t.Errorf("%s: the tasks settled %v keys, want %v", name, settled, c.want)
		}
	}
}
