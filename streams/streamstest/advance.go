package streamstest

import "time"

// An advance is a move of one step's stream time. A task that starts again before
// it has committed the move is given it again.
type advance struct {
	step string
	to   int64
}

func (a *advance) apply(t *task) {
	if a != nil {
		t.Advance(a.step, a.to)
	}
}

// AdvanceStreamTime commits what was sent, moves the stream time of every step in
// every partition up to a time, and commits what falls due by it. Steps upstream go
// first, so that what they give is not late for those after them. Send then dates
// its records from that time on.
func (d *Driver) AdvanceStreamTime(to time.Time) error {
	if err := d.Commit(); err != nil {
		return err
	}
	defer func() { d.advance = nil }()
	d.clock = max(d.clock, to.UnixMilli())
	for _, step := range d.plan.Steps {
		d.advance = &advance{step, to.UnixMilli()}
		for _, t := range d.tasks {
			d.advance.apply(t)
		}
		if err := d.Commit(); err != nil {
			return err
		}
	}
	return nil
}
