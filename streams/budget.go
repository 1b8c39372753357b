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

// A budget bounds the settling of all tasks for one commit. An equal part is kept
// for each task that owes keys until it has begun. Otherwise the first to get a
// worker would use it all, and another could miss commit after commit.
type budget struct {
	bytes    int64
	deadline time.Time
	perTask  time.Duration
	owing    map[*task]bool

	spent   atomic.Int64
	waiting atomic.Int64 // how many of the owing have yet to begin
}

// newBudget is for a commit that begins now.
func (in *instance) newBudget(now time.Time, sinceLast time.Duration, backlog bool) *budget {
	b := &budget{
		bytes: in.shares.settle * in.openLimit.Load() / in.shares.open, deadline: now.Add(settleTime),
		perTask: settleTime, owing: map[*task]bool{},
	}
	for _, t := range in.tasks {
		if t.owedBytes.Load() > 0 {
			b.owing[t] = true
		}
	}
	owing := len(b.owing)
	b.waiting.Store(int64(owing))
	if backlog && owing > 0 && in.owedExcess() < 0 {
		b.perTask = min(sinceLast, longestStretch) * time.Duration(min(in.config.Workers, owing)) / time.Duration(backlogShare*owing)
	}
	return b
}

// draw returns the test by which a task that begins to settle now may go on. One
// that has halted gets no more changes, and the app stops only once it owes nothing.
func (b *budget) draw(t *task, halted bool) func(spent int) bool {
	began, parts := time.Now(), int64(max(1, len(b.owing)))
	if b.owing[t] {
		b.waiting.Add(-1)
	}
	return func(spent int) bool {
		kept, taken := b.waiting.Load(), time.Since(began)
		return b.spent.Add(int64(spent)) < b.bytes-b.bytes*kept/parts &&
			taken < b.deadline.Sub(began)-settleTime*time.Duration(kept)/time.Duration(parts) &&
			(halted || taken < b.perTask)
	}
}
