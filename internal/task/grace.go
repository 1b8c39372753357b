package task

// A GraceHistory is what an app remembers of one step's grace, which a release may change.
type GraceHistory struct {
	// Now is that of the last release to start.
	Now int64 `json:"now"`

	// First is the one that is in force at a checkpoint which does not say otherwise.
	First int64 `json:"first"`

	// Former is the longest that a release has lowered, or 0. No task's watermark was past Until
	// when the last did, so up to there the step's results may be as late as Former allowed.
	Former int64 `json:"former,omitempty"`
	Until  int64 `json:"until,omitempty"`
}

// Graces are the histories of an app's steps, by name.
type Graces map[string]GraceHistory

// Grace returns the grace that is in force. After a release has raised the step's, that grows
// only as fast as the watermark moves, so the watermark less the grace never goes back, and
// nothing that has closed opens again.
func (w *Watermark) Grace() int64 {
	if w.now == NoTime || Plus(w.now, -w.FullGrace) >= w.closed {
		return w.FullGrace
	}
	return max(0, w.now-w.closed)
}

func (w *Watermark) closedClock() string { return w.Step + "/closed" }

// restoreClosed finds how far the step had closed at the checkpoint.
func (e *EventTime) restoreClosed(w *Watermark) {
	w.closed = e.savedClock(w.closedClock())
	if w.closed == NoTime {
		w.closed = Plus(w.floor, -w.FirstGrace)
	}
}

// closedToRecord returns NoTime while the watermark alone says how far the step has closed.
func (e *EventTime) closedToRecord(w *Watermark) int64 {
	grace := w.Grace()
	if grace == w.FirstGrace && e.savedClock(w.closedClock()) == NoTime {
		return NoTime
	}
	return w.Ago(grace)
}
