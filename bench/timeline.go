package main

import "time"

// lull is how long a drained program must be silent before its output is read. A
// check costs CPU that a program which is not done would miss.
const lull = time.Second

// patience says how long a program may be silent before its output is final.
type patience struct {
	settle time.Duration // once it has drained its input
	stall  time.Duration // otherwise
}

// timeline decides from a run's offsets when to check it, when to give up, and
// when it ended. Offsets only prompt a check; a run ends well by passing one. So a
// pause cannot end it early, and waiting adds nothing to its time. All times are
// since the process started.
type timeline struct {
	patience patience

	output     int64
	lastOutput time.Duration

	survey   survey
	lastMove time.Duration
	checked  bool // since lastMove

	// A program may hold output back for a while after it has committed its input.
	lastBusy time.Duration
}

type step int

const (
	keepWatching step = iota
	checkOutput       // and keep watching if it is wrong
	checkAndEnd
)

// sawOutput reports whether the committed output has grown.
func (t *timeline) sawOutput(now time.Duration, output int64) bool {
	if output == t.output {
		return false
	}
	t.output, t.lastOutput = output, now
	t.lastMove, t.checked = now, false
	return true
}

func (t *timeline) sawSurvey(now time.Duration, s survey) {
	if s != t.survey {
		t.survey, t.lastMove, t.checked = s, now, false
	}
}

func (t *timeline) next(now time.Duration) step {
	silence := now - t.lastMove
	calm, settled := now-t.lastBusy >= lull, silence >= t.patience.settle
	switch stalled := silence >= t.patience.stall; {
	case !t.survey.drained && stalled, t.survey.drained && settled && (calm || stalled):
		return checkAndEnd
	case t.survey.drained && (settled || calm && silence >= lull) && !t.checked:
		t.checked = true
		return checkOutput
	}
	return keepWatching
}
