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
	backlogShare = 8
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
	if tasks := len(in.tasks); backlog && in.owedExcess() < 0 {
		worked := min(sinceLast, longestStretch) * time.Duration(min(in.config.Workers, tasks))
		b.perTask = worked / time.Duration(backlogShare*tasks)
	}
	return b
}

// draw returns the test by which a task that begins to settle now may go on.
func (b *budget) draw() func(spent int) bool {
	began := time.Now()
	allowed := min(b.perTask, b.deadline.Sub(began))
	return func(spent int) bool { return b.bytes.Add(-int64(spent)) > 0 && time.Since(began) < allowed }
}
