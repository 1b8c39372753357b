package task

// A Drop is a rule by which a step leaves a record out.
type Drop struct{ Step, Reason string }

// A Tally counts the records of one Drop.
type Tally struct {
	Count int64
	First error // what the first of them failed with, if they failed
	Late  int64 // the most milliseconds by which one was behind its step's watermark
}

// Drop counts a record that a step left out.
func (t *Task) Drop(step, reason string) { t.count(Drop{step, reason}, nil) }

// DropLate is Drop for a record that was so many milliseconds behind the watermark.
func (t *Task) DropLate(step, reason string, by int64) {
	drop := Drop{step, reason}
	t.count(drop, nil)
	tally := t.dropped[drop]
	tally.Late = max(tally.Late, by)
	t.dropped[drop] = tally
}

func (t *Task) count(drop Drop, cause error) {
	if t.dropped == nil {
		t.dropped = map[Drop]Tally{}
	}
	before := t.dropped[drop]
	if before.Count > 0 {
		cause = before.First
	}
	t.dropped[drop] = Tally{before.Count + 1, cause, before.Late}
	if t.undoable {
		t.OnUndo(func() error {
			t.dropped[drop] = before
			if before.Count == 0 {
				delete(t.dropped, drop)
			}
			return nil
		})
	}
}
