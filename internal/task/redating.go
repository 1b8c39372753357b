package task

// A user's function may give a record another time, which says nothing of how far its input
// partition has come. Once one has, the steps after it cannot go by their timeline. Each goes
// by the latest time that it has seen instead, and its grace must cover their disorder.
//
// Most such functions never change a time, so this is found out as they run. The steps after
// one are then marked for good, and its rows pass the mark on through repartitions.

// A Redating is a place where records may come with other times: a step, or a repartition's reader.
type Redating struct{ marks []func() }

// Occur comes before the first such record.
func (r *Redating) Occur() {
	for _, mark := range r.marks {
		mark()
	}
	r.marks = nil
}

// RedatingOf returns that of a repartition topic.
func (t *Task) RedatingOf(topic string) *Redating { return &t.inputs[t.sub.InputIndex(topic)].redating }

// A redatedMark is kept as a clock, and so survives a restart.
type redatedMark struct{ clock *Clock }

func (t *Task) redatedMark(name string, by []*Redating, before func()) redatedMark {
	if len(by) == 0 {
		return redatedMark{}
	}
	m := redatedMark{t.Clock(name + "/redated")}
	for _, r := range by {
		r.marks = append(r.marks, func() {
			if !m.set() {
				before()
				m.clock.now = 0
			}
		})
	}
	return m
}

func (m redatedMark) set() bool { return m.clock != nil && m.clock.now != NoTime }

// sawNoTime is what a step has seen if all its records were ahead of the wall clock.
const sawNoTime = NoTime + 1

// Saw comes before a step acts on a record.
func (w *Watermark) Saw(time int64) {
	if w.seen == nil {
		return
	}
	present, wasAhead := w.seen.task.present, w.wasAhead
	w.wasAhead = time > present
	switch {
	case time > present && wasAhead && w.redated.set():
		time = present // more than a stray, so the records' clock is fast
	case time > present:
		time = sawNoTime
	}
	if time <= w.seen.now {
		return
	}
	if w.MaxJump > 0 && w.seen.now > sawNoTime {
		time = min(time, Plus(w.seen.now, w.MaxJump))
	}
	if t := w.seen.task; t.undoable {
		t.OnUndo(func() error {
			w.update()
			return nil
		})
	}
	w.seen.Observe(time)
	w.update()
}

// derive stands still until a step that may get redated records has seen whether it does.
func (w *Watermark) derive(shift Instant) int64 {
	switch {
	case w.seen == nil || w.seen.now != NoTime && !w.redated.set():
		return w.Derive(shift)
	case w.seen.now <= sawNoTime:
		return NoTime
	}
	return Plus(w.seen.now, shift.Time())
}
