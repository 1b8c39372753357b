package streams

import "time"

const (
	// quietTime without input is taken to mean that no more is coming.
	quietTime = 3 * time.Millisecond

	// longestStretch bounds the time between commits under a backlog.
	longestStretch = 2 * time.Second

	// owedPause is the time between commits when only keys that are owed remain,
	// since those may be resting.
	owedPause = 100 * time.Millisecond

	never = time.Hour
)

// A status is how the tasks of an instance stand, taken together.
type status struct {
	dirty      bool // there is something to commit
	late       bool // some of it was sealed too late for the last commit
	full       bool // it has used up its memory
	backlog    bool // much input is waiting
	busy       bool // some input is waiting
	lastActive time.Time
}

func (in *instance) status() status {
	s := status{dirty: len(in.sealed) > 0, late: len(in.sealed) > 0, full: in.openBytes.Load() >= in.openLimit.Load()}
	for _, t := range in.tasks {
		s.dirty = s.dirty || t.dirty.Load() && !t.sealing
		s.backlog = s.backlog || t.backlog.Load()
		if idle := t.idleSince.Load(); idle == nil {
			s.busy = true
		} else if idle.After(s.lastActive) {
			s.lastActive = *idle
		}
	}
	return s
}

// A pace decides when to commit. Under a backlog nobody is waiting for the
// latest record, so each commit may take twice as long as the one before:
// more changes to a key then merge, and each family is written fewer times.
type pace struct {
	interval time.Duration
	stretch  time.Duration // beyond the interval
	since    time.Time     // when the work that waits was first seen
	sealed   time.Time     // when the last commit began
}

// wait returns how long it is until the next commit is due, or should be
// thought about again.
func (p *pace) wait(now time.Time, s status) time.Duration {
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
	case s.busy:
		return due
	case !s.late && s.lastActive.Before(p.sealed):
		return min(due, p.sealed.Add(owedPause).Sub(now))
	}
	return min(due, s.lastActive.Add(quietTime).Sub(now))
}

// sealing notes that a commit begins. The interval counts from here, as the
// tasks go on working while it is under way.
func (p *pace) sealing(now time.Time, s status) {
	p.since, p.sealed = now, now
	if !s.backlog {
		p.stretch = 0
		return
	}
	p.stretch = max(0, min(p.interval+2*p.stretch, longestStretch-p.interval))
}
