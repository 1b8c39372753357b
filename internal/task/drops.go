package task

// A Drop is a rule by which a step leaves a record out.
type Drop struct{ Step, Reason string }

// A Tally counts the records of one Drop.
type Tally struct {
	Count int64
	First error // what the first of them failed with, if they failed
	Late  int64 // the most milliseconds by which one was behind its step's watermark
}

// Drops counts the records that steps have left out since the last seal.
type Drops struct {
	tallies map[Drop]Tally
	undo    *Undo
}

// Count counts a record that a step left out. If that was for being late, it was so
// many milliseconds behind the watermark.
func (d *Drops) Count(step, reason string, late int64) { d.add(Drop{step, reason}, nil, late) }

func (d *Drops) add(drop Drop, cause error, late int64) {
	if d.tallies == nil {
		d.tallies = map[Drop]Tally{}
	}
	before := d.tallies[drop]
	if before.Count > 0 {
		cause = before.First
	}
	d.tallies[drop] = Tally{before.Count + 1, cause, max(before.Late, late)}
	if d.undo.Active() {
		d.undo.Log(func() error {
			d.tallies[drop] = before
			if before.Count == 0 {
				delete(d.tallies, drop)
			}
			return nil
		})
	}
}
