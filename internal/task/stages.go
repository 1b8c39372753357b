package task

import (
	"fmt"
	"slices"
)

// A Change is a sub-topology's part in the work that is due in a version of the app. Package
// plan explains that work. It goes in stages, and no task begins one until all have ended the last.
type Change struct {
	Version   int
	Stages    int  // 0 if nothing is due
	Pause     int  // the stage from which its tasks write nothing more, or 0
	Cut       bool // its tasks read the user's topics only up to their Cutoffs
	Backfills []Backfill
}

// Stages holds a task's place in the Change. A task ends a stage at the first seal at which
// its scans and backfills are done, its awaited inputs have come to the ends that they had when
// the stage began, and no key is pending. All that follows from those is then committed with it.
type Stages struct {
	// Audience is that of the record at hand.
	Audience Audience

	change       *Change
	ended, begun int
	ends         map[TopicPartition]int64
	scans        []*Scan
	cursors      map[string][]byte // as in the checkpoint that the task started from
	backfills    []*backfill
	first        bool // its work goes before the inputs' in this Run
	inputs       *Inputs
}

func (s *Stages) paused() bool { return s.change.Pause > 0 && s.begun >= s.change.Pause }

func (s *Stages) finished() bool { return s.ended >= s.change.Stages }

func (s *Stages) ready() bool {
	return !s.finished() && (slices.ContainsFunc(s.scans, (*Scan).ready) || slices.ContainsFunc(s.backfills, (*backfill).ready))
}

// work does one piece, if it is ready, and returns its size.
func (s *Stages) work() (size int, err error) {
	s.inputs.moved = true
	i := slices.IndexFunc(s.backfills, (*backfill).ready)
	if i >= 0 {
		return s.backfills[i].run()
	}
	return s.scans[slices.IndexFunc(s.scans, (*Scan).ready)].run()
}

func (s *Stages) startsScan(c *Scan) bool { return !c.Started() && c.stage <= s.begun }

// mayEnd reports whether the task has done all that the stage at hand asks for.
func (t *Task) mayEnd() bool {
	s := &t.ctx.Stages
	switch {
	case s.ended == s.begun:
		return false
	case s.paused():
		return true
	case slices.ContainsFunc(s.scans, func(c *Scan) bool { return c.stage <= s.begun && !c.done }),
		slices.ContainsFunc(s.backfills, func(b *backfill) bool { return b.Stage <= s.begun && !b.reached() }):
		return false
	}
	involved := len(s.scans)+len(s.backfills) > 0
	for _, in := range s.inputs.all {
		if in.Awaited && !in.reached(s.ends[TopicPartition{in.Topic, s.inputs.partition}]) {
			return false
		}
		involved = involved || in.Awaited
	}
	_, waits := t.AwaitedTable()
	if s.change.Cut && s.inputs.allAtCutoff() && (waits || t.Ready() || t.WantsBarrier()) {
		return false
	}
	return !involved || t.Pending().Keys == 0
}

// reached allows for the rows that stay in a merger for as long as time stands at a cutoff.
func (in *input) reached(end int64) bool {
	if in.stages.change.Cut {
		return in.atCutoff() || in.next >= end
	}
	return in.position() >= end
}

// stagesDirty reports whether a seal would move the change on.
func (t *Task) stagesDirty() bool {
	s := &t.ctx.Stages
	return !s.finished() && (slices.ContainsFunc(s.scans, s.startsScan) || t.mayEnd())
}

// sealStages starts the scans whose stage has begun. They have waited for a seal, so that the
// stores have all that was cached.
func (t *Task) sealStages(next *Checkpoint) {
	s := &t.ctx.Stages
	if t.mayEnd() {
		s.ended = s.begun
	}
	next.Version, next.Stage = s.change.Version, s.ended
	for _, c := range s.scans {
		if s.startsScan(c) {
			c.cursor = []byte{}
		}
		if c.done && c.stage > s.ended {
			setEntry(&next.Cursors, c.name, scanDone)
		} else if !c.done && c.cursor != nil {
			setEntry(&next.Cursors, c.name, c.cursor)
		}
	}
	for _, b := range s.backfills {
		b.save(next)
	}
}

// Stage returns the last stage that the task has ended, and the one that it has begun.
func (t *Task) Stage() (ended, begun int) { return t.ctx.Stages.ended, t.ctx.Stages.begun }

// BeginStage is for when all tasks have ended the one before. The ends are those of the awaited
// inputs and of the backfills' topics, open transactions included, as asked for after that.
func (t *Task) BeginStage(stage int, ends map[TopicPartition]int64) {
	s := &t.ctx.Stages
	if stage == s.ended+1 && stage > s.begun {
		s.begun, s.ends = stage, ends
		s.inputs.stopped = s.paused()
	}
}

// Progress is how far a scan or a backfill has come.
type Progress struct {
	What        string
	Done, Total int64 // in rows or offsets; Total is 0 if it is not known
}

func (p Progress) String() string {
	if p.Total == 0 {
		return fmt.Sprintf("%s: %d rows", p.What, p.Done)
	}
	return fmt.Sprintf("%s: %d%%", p.What, 100*p.Done/p.Total)
}

// Progress lists the scans and backfills that are under way.
func (t *Task) Progress() (all []Progress) {
	s := &t.ctx.Stages
	for _, b := range s.backfills {
		if b.wanted() {
			all = append(all, b.progress())
		}
	}
	for _, c := range s.scans {
		if c.Started() && !c.done {
			all = append(all, Progress{What: c.what, Done: c.rows})
		}
	}
	return all
}
