package streams

import (
	"testing"
	"time"
)

func TestSettlingIsHeldBackUnderABacklogWhileOwedKeysFit(t *testing.T) {
	config := Config{Workers: 2}.withDefaults()
	in := &instance{App: &App{config: config}, shares: config.shares(), tasks: map[taskID]*task{}}
	for partition := range int32(4) {
		in.tasks[taskID{partition: partition}] = nil
	}
	for _, c := range []struct {
		backlog bool
		owed    int64
		want    time.Duration
	}{{false, 0, settleTime}, {true, 0, 50 * time.Millisecond}, {true, in.shares.owed + in.shares.loan, settleTime}} {
		in.owedBytes.Store(c.owed)
		if got := in.newBudget(time.Now(), 800*time.Millisecond, c.backlog).perTask; got != c.want {
			t.Errorf("backlog %t, %d bytes owed: each task may settle for %v, want %v", c.backlog, c.owed, got, c.want)
		}
	}
}
