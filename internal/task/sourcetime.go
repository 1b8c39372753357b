package task

import "slices"

const (
	// IdleAfter is how many milliseconds a partition must be silent to be idle. It is also
	// how long a record may take to reach Kafka, and not be overtaken by a later one.
	IdleAfter = 2000

	// TableIdleAfter takes its place for the topics that only feed tables which streams look
	// up. Those streams wait for it, and no record of such a topic is lost by coming later.
	TableIdleAfter = 300

	mostAhead = 32
)

// A sourceTime is the event time of a partition of one of the user's topics.
type sourceTime struct {
	next         Instant // no record gets an earlier one
	last         Instant // that of the latest record that has been read
	maxJump      int64
	maxClockSkew int64
	state        SourceState
	read         int64 // the offset up to which last has been found, if that is beyond the position

	// ahead samples the times of the latest records, in order, if all of those were ahead
	// of the wall clock. Each counts once it has passed, so a producer whose clock is fast
	// only delays results. A record that is not ahead shows them to have been strays.
	ahead []int64
}

func (s *sourceTime) instantOf(time, present int64) Instant {
	at := s.next
	if at.isIdle() {
		at++
	}
	if time > present+s.maxClockSkew {
		return at
	}
	if s.maxJump > 0 && at.Time() != NoTime {
		time = min(time, Plus(at.Time(), s.maxJump))
	}
	return max(at, recordInstant(time))
}

func (s *sourceTime) took(time, present int64) {
	s.next = s.instantOf(time, present)
	s.last = max(s.last, s.next)
	switch n := len(s.ahead); {
	case time <= present+s.maxClockSkew:
		s.ahead = s.ahead[:0]
	case n == 0 || time > s.ahead[n-1]:
		if n == mostAhead {
			for i := range n / 2 {
				s.ahead[i] = s.ahead[2*i]
			}
			s.ahead = s.ahead[:n/2]
		}
		s.ahead = append(s.ahead, time)
	}
}

// catchUp counts the times that were ahead and have passed, and reports whether there were any.
func (s *sourceTime) catchUp(present int64) bool {
	passed, _ := slices.BinarySearch(s.ahead, Plus(present, 1-IdleAfter))
	if passed == 0 {
		return false
	}
	s.next = s.instantOf(s.ahead[passed-1], present)
	s.last, s.ahead = max(s.last, s.next), slices.Delete(s.ahead, 0, passed)
	return true
}

func (s *sourceTime) alarm() int64 {
	if len(s.ahead) == 0 {
		return Never
	}
	return Plus(s.ahead[0], IdleAfter)
}

// idle reports whether the input is a source whose every record has been taken, and to
// which none has come for a while.
func (in *input) idle() bool {
	return in.source != nil && in.source.state.Idle && !in.standsStill() && !in.hasQueued() && in.next >= in.source.state.End
}

// readAhead finds the instants of the queued records that have aged, and reports whether one is the latest.
func (in *input) readAhead(present int64) (moved bool) {
	s := in.source
	ahead := sourceTime{next: max(s.next, s.last), maxJump: s.maxJump, maxClockSkew: s.maxClockSkew}
	for _, batch := range in.queue {
		for i := 0; i < len(batch) && batch[len(batch)-1].Offset >= s.read; i++ {
			r := &batch[i]
			if r.Control || r.Offset < s.read || r.Offset >= s.state.Aged {
				continue
			}
			time := r.Time
			if in.timeOf != nil {
				time, in.opened = in.timeOf(r), false // its step no longer holds the head
			}
			ahead.next, s.read = ahead.instantOf(time, present), r.Offset+1
			moved, s.last = moved || ahead.next > s.last, ahead.next
		}
	}
	return moved
}

// leader returns the instant that the input goes on to for want of records, or NoInstant.
//
// One that is busy follows too, once it has taken all that has aged, if that moves only its
// phase or if only tables depend on it. Records that never get later would else stall the others.
func (in *input) leader() Instant {
	sources := in.timeline.time.sources
	if sources == nil || in.standsStill() {
		return NoInstant
	}
	group, s := sources.Groups[in.timeline.Group], in.source
	if in.idle() || s.state.Watched && in.next >= s.state.Aged && (group.TablesOnly || group.Lead.Time() <= s.next.Time()) {
		return group.Lead.idle()
	}
	return NoInstant
}

func (in *input) peekSource() (nextRecord, error) {
	s := in.source
	s.next = max(s.next, in.leader())
	if len(in.queue) > 0 {
		time, err := in.headTime()
		at := s.instantOf(time, in.timeline.time.present)
		return nextRecord{ready: true, at: at, floor: at}, err
	}
	if in.behind || in.timeline.Order == Strict {
		return nextRecord{at: s.next, floor: s.next}, nil
	}
	return nextRecord{at: lastInstant, floor: s.next}, nil
}
