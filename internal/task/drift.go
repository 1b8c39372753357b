package task

// Quiet returns for how many milliseconds no record has come to the sources of some
// timelines, if the task has taken all that came before.
func (t *Task) Quiet(timelines []int) int64 {
	if t.sources == nil {
		return 0
	}
	for _, i := range timelines {
		l := t.timelines[i]
		if l.now != t.sources.Groups[l.Group].Lead.idle() && l.now != lastInstant || l.behind() {
			return 0
		}
	}
	return t.sourcesQuiet(timelines)
}

func (t *Task) sourcesQuiet(timelines []int) int64 {
	quiet := int64(Never)
	for _, i := range timelines {
		quiet = min(quiet, t.sources.Groups[t.timelines[i].Group].Quiet)
	}
	return quiet
}

// noteSilence has each watermark count a new silence from where it stands, as it must when the
// task has just started or the sources could not be watched. The silence before that is in it already.
func (t *Task) noteSilence(first bool) {
	for _, w := range t.watermarks {
		quiet := t.sourcesQuiet(w.Timelines)
		if first || quiet < w.counted {
			w.counted = quiet
		}
	}
}

// drifting returns a watermark that is to move with the wall clock, if any, and where to. They
// go one by one, upstream first, so that what a step releases is in time for the next.
func (t *Task) drifting() (_ *Watermark, to int64) {
	for _, w := range t.watermarks {
		if w.DriftAfter == 0 {
			continue
		}
		quiet := t.Quiet(w.Timelines)
		if quiet < w.DriftAfter {
			continue
		}
		to = w.derive(InstantOf(quiet - w.DriftLag))
		if w.floor > w.derive(0) {
			to = max(to, Plus(w.floor, quiet-max(w.counted, w.DriftLag)))
		}
		if to > w.now {
			return w, to
		}
	}
	return nil, NoTime
}

func (t *Task) mayDrift() bool {
	w, _ := t.drifting()
	return w != nil
}

// drift does not make the task dirty. If nothing falls due, nothing that is committed depends on it.
func (t *Task) drift() (moved bool) {
	w, to := t.drifting()
	if w != nil {
		w.floor, w.now, w.counted = to, to, t.Quiet(w.Timelines)
	}
	return w != nil
}
