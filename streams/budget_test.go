package streams

import (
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
