package task

// Quiet returns for how many milliseconds no record has come to the sources of some
// timelines, if the task has taken all that came before.
func (e *EventTime) Quiet(timelines []int) int64 {
	if e.sources == nil || e.inputs.sub.Change.Cut {
		return 0
	}
	for _, i := range timelines {
		l := e.timelines[i]
		if l.now != e.sources.Groups[l.Group].Lead.idle() && l.now != lastInstant || l.behind() {
			return 0
		}
	}
	return e.sourcesQuiet(timelines)
}

func (e *EventTime) sourcesQuiet(timelines []int) int64 {
	quiet := int64(Never)
	for _, i := range timelines {
		quiet = min(quiet, e.sources.Groups[e.timelines[i].Group].Quiet)
	}
	return quiet
}

// noteSilence has each watermark count a new silence from where it stands, as it must when the
// task has just started or the sources could not be watched. The silence before that is in it already.
func (e *EventTime) noteSilence(first bool) {
	for _, w := range e.watermarks {
		quiet := e.sourcesQuiet(w.Timelines)
		if first || quiet < w.counted {
			w.counted = quiet
		}
	}
}

// drifting returns a watermark that is to move with the wall clock, if any, and where to. They
// go one by one, upstream first, so that what a step releases is in time for the next.
func (e *EventTime) drifting() (_ *Watermark, to int64) {
	for _, w := range e.watermarks {
		if w.DriftAfter == 0 {
			continue
		}
		quiet := e.Quiet(w.Timelines)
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

func (e *EventTime) mayDrift() bool {
	w, _ := e.drifting()
	return w != nil
}

// drift does not make the task dirty. If nothing falls due, nothing that is committed depends on it.
func (e *EventTime) drift() (moved bool) {
	w, to := e.drifting()
	if w != nil {
		w.floor, w.now, w.counted = to, to, e.Quiet(w.Timelines)
	}
	return w != nil
}

func (e *EventTime) observe(sources *Sources) {
	if sources == e.sources {
		return
	}
	before := e.sources
	e.sources = sources
	e.noteSilence(before == nil)
	newlyIdle := func(l *timeline) bool {
		return sources.Groups[l.Group].HasIdle && (before == nil || !before.Groups[l.Group].HasIdle)
	}
	changed := e.dateBarriers()
	for _, in := range e.inputs.all {
		if in.source == nil {
			continue
		}
		state := sources.Partitions[TopicPartition{in.Topic, e.inputs.partition}]
		changed = changed || state != in.source.state || newlyIdle(in.timeline)
		in.source.state = state
		changed = changed || in.source.next < in.leader()
	}
	if changed {
		e.wake()
	}
}
