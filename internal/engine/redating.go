package engine

// A user's function may give a record another time, which says nothing of how far its input
// partition has come. Once one has, the steps after it cannot go by their timeline. Each goes
// by the latest time that it has seen instead, and its grace must cover their disorder.
//
// Most such functions never change a time, so this is found out as they run. The timeline is
// then marked for good, and its rows pass the mark on through repartitions.

// Redated says that a step on some timelines is about to give a record another time.
func (t *Task) Redated(timelines []int) {
	for _, i := range timelines {
		t.timelines[i].markRedated()
	}
}

func (l *timeline) markRedated() {
	if l.redated || l.Order == Untimed {
		return
	}
	l.redated = true
	for _, w := range l.watermarks {
		if w.seen != nil {
			w.floor, w.redated = w.now, true
		}
	}
}

// Saw comes before a step acts on a record.
func (w *Watermark) Saw(time int64) {
	if w.seen == nil || time <= w.seen.now || time > w.seen.task.present {
		return
	}
	if w.MaxJump > 0 && w.seen.now != NoTime {
		time = min(time, Plus(w.seen.now, w.MaxJump))
	}
	w.seen.Observe(time)
	w.update()
}

// derive stands still until a step that may get redated records has seen whether it does.
func (w *Watermark) derive(shift Instant) int64 {
	if w.seen != nil && (w.redated || w.seen.now == NoTime) {
		return Plus(w.seen.now, shift.Time())
	}
	return w.Derive(shift)
}
