package streams

import (
	"sync/atomic"
	"time"
)

const (
	// settleTime is how long tables may settle for one commit.
	settleTime = time.Second

	// backlogShare is the part of the workers' time that settling gets under a
	// backlog. A row that is written then would soon be written again, so most keys
	// stay owed, and their changes merge. They still take turns, so none starves.
	backlogShare = 16
)

// A budget bounds the settling of all tasks for one commit.
type budget struct {
	bytes    atomic.Int64
	deadline time.Time
	perTask  time.Duration
}

// newBudget is for a commit that begins now.
func (in *instance) newBudget(now time.Time, sinceLast time.Duration, backlog bool) *budget {
	b := &budget{deadline: now.Add(settleTime), perTask: settleTime}
	b.bytes.Store(in.shares.settle * in.openLimit.Load() / in.shares.open)
	if !backlog || in.owedExcess() >= 0 {
		return b
	}
	owing := 0
	for _, t := range in.tasks {
		if t.owedBytes.Load() > 0 {
			owing++
		}
	}
	if owing > 0 {
		b.perTask = min(sinceLast, longestStretch) * time.Duration(min(in.config.Workers, owing)) / time.Duration(backlogShare*owing)
	}
	return b
}

// draw returns the test by which a task that begins to settle now may go on. One
// that has halted gets no more changes, and the app stops only once it owes nothing.
func (b *budget) draw(halted bool) func(spent int) bool {
	began := time.Now()
	allowed := b.deadline.Sub(began)
	if !halted {
		allowed = min(allowed, b.perTask)
	}
	return func(spent int) bool { return b.bytes.Add(-int64(spent)) > 0 && time.Since(began) < allowed }
}
