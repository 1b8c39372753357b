package runtime

import (
	"sync/atomic"
	"time"
)

const (
	// quietTime without input is taken to mean that no more is coming.
	quietTime = 3 * time.Millisecond

	// longestStretch bounds the time between commits under a backlog.
	longestStretch = 2 * time.Second

	// flushPause is the time between commits when only dirty keys remain, since
	// those may be throttled.
	flushPause = 100 * time.Millisecond

	// returnTime is how long rows that were committed to a repartition topic may take
	// to be read back.
	returnTime = 50 * time.Millisecond

	never = time.Hour
)

// An activity is how the tasks of an instance stand, taken together.
type activity struct {
	dirty      bool // there is something to commit
	late       bool // some of it was sealed too late for the last commit
	full       bool // it has used up its memory
	backlog    bool // much input is waiting
	busy       bool // some input is waiting
	lastActive time.Time
}

// A pacer decides when to commit. Under a backlog nobody is waiting for the
// latest record, so each commit may take twice as long as the one before:
// more changes to a key then merge, and each family is written fewer times.
type pacer struct {
	interval time.Duration
	stretch  time.Duration // beyond the interval
	since    time.Time     // when the work that waits was first seen
	sealed   time.Time     // when the last commit began
	draining bool          // that one was the first after a long backlog
	drained  time.Time     // when the rest of that backlog should be in sight
}

// wait returns how long it is until the next commit is due, or should be
// thought about again.
func (p *pacer) wait(now time.Time, s activity) time.Duration {
	if !s.dirty {
		p.since = time.Time{}
		return never
	}
	if p.since.IsZero() {
		p.since = now
	}
	due := p.since.Add(p.interval).Sub(now)
	switch {
	case s.full:
		return 0
	case s.backlog:
		return due + p.stretch
	case now.Before(p.drained):
		return p.drained.Sub(now)
	case s.busy:
		return due
	case !s.late && s.lastActive.Before(p.sealed):
		return min(due, p.sealed.Add(flushPause).Sub(now))
	}
	return min(due, s.lastActive.Add(quietTime).Sub(now))
}

// sealing notes that a commit begins. The interval counts from here, as the
// tasks go on working while it is under way. It reports whether much input is still
// to come, as it also is if this commit sends the end of a backlog through a repartition.
func (p *pacer) sealing(now time.Time, s activity) (backlog bool) {
	p.since, p.sealed, p.draining = now, now, !s.backlog && p.stretch > p.interval
	if s.backlog {
		p.stretch = max(0, min(p.interval+2*p.stretch, longestStretch-p.interval))
	} else {
		p.stretch = 0
	}
	return s.backlog || p.draining
}

// committed notes that the commit has ended.
func (p *pacer) committed(now time.Time) {
	if p.draining {
		p.drained = now.Add(returnTime)
	}
}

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
