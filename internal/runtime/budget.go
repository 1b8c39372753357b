package runtime

import (
	"sync/atomic"
	"time"
)

const (
	// flushTime is how long tables may flush for one commit.
	flushTime = time.Second

	// backlogShare is the part of the workers' time that flushing gets under a
	// backlog. A row that is written then would soon be written again, so most keys
	// stay dirty, and their changes merge. They still take turns, so none starves.
	backlogShare = 16
)

// A budget bounds the flushing of all tasks for one commit. Each has an equal part,
// and may also use what others have left. Otherwise the first to get a worker would
// use it all, and another could miss commit after commit.
type budget struct {
	deadline  time.Time
	partBytes int64
	partTime  time.Duration
	perTask   time.Duration // under a backlog, less than its part

	spareBytes atomic.Int64
	waiting    atomic.Int64 // tasks that have yet to begin
}

// newBudget is for a commit that begins now, and asks some tasks to seal.
func newBudget(m *memory, now time.Time, tasks int) *budget {
	parts := int64(max(1, tasks))
	b := &budget{
		deadline: now.Add(flushTime), partTime: flushTime / time.Duration(parts), perTask: flushTime,
		partBytes: m.flush * m.openLimit.Load() / m.open / parts,
	}
	b.waiting.Store(parts)
	return b
}

// throttle is for a backlog, in which some tasks have dirty keys.
func (b *budget) throttle(sinceLast time.Duration, workers, tasks int) {
	if tasks > 0 {
		b.perTask = min(sinceLast, longestStretch) * time.Duration(min(workers, tasks)) / time.Duration(backlogShare*tasks)
	}
}

// An allowance is one task's use of a budget.
type allowance struct {
	*budget
	began  time.Time
	halted bool
	bytes  int64 // what is left of its part
}

// draw is for a task that begins to flush now. One that has halted gets no more
// changes, and the app stops only once it has no dirty key.
func (b *budget) draw(halted bool) *allowance {
	b.waiting.Add(-1)
	return &allowance{budget: b, began: time.Now(), halted: halted, bytes: b.partBytes}
}

// spend reports whether the task may go on.
func (a *allowance) spend(bytes int) bool {
	own := min(a.bytes, int64(bytes))
	a.bytes -= own
	if a.bytes == 0 && a.spareBytes.Add(own-int64(bytes)) <= 0 {
		return false
	}
	taken, kept := time.Since(a.began), a.partTime*time.Duration(a.waiting.Load())
	return taken < a.deadline.Sub(a.began)-kept && (a.halted || taken < a.perTask)
}

// end leaves the rest to others.
func (a *allowance) end() { a.spareBytes.Add(a.bytes) }
