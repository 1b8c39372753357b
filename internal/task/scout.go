package task

import (
	"cmp"
	"slices"
)

// A scout runs an input's queued records ahead of their turn, through only the
// stateless steps that lead to a slow call, so that many calls are under way at
// once. Each record is then taken in its turn like any other, and finds its result
// waiting. So positions, the failure policy and the order of outputs are just what
// they are without it.
//
// Holding records inside the step instead would let other branches run ahead of it,
// by as much as the calls happened to take, and could not undo a record that fails.
type scout struct {
	in    *input
	calls []*call // in the order of their records
	stray []*call // still at work for records that were left out

	next  place  // the first that it has not run
	rest  []byte // the rows from there on, if it is within an envelope
	stuck bool   // next cannot be run ahead, and none may overtake it
	row   Row
}

// A place is a record of an input, or a row of an envelope there.
type place struct {
	offset int64
	row    int
}

func (p place) before(q place) bool {
	return cmp.Or(cmp.Compare(p.offset, q.offset), cmp.Compare(p.row, q.row)) < 0
}

// Scout has an input's records run ahead of their turn.
func (t *Task) Scout(topic string) {
	t.slow.scouts = append(t.slow.scouts, &scout{in: t.inputs[t.sub.InputIndex(topic)]})
}

// Scouting reports whether the record at hand is being run ahead of its turn. It
// will come again, so a step must have no effect now.
func (t *Task) Scouting() bool { return t.slow.scouting != nil }

func (t *Task) scoutOf(in *input) *scout {
	for _, s := range t.slow.scouts {
		if s.in == in {
			return s
		}
	}
	return nil
}

// advance forgets the calls of the records that are done, and begins more.
func (s *scout) advance(t *Task) {
	reached := place{s.in.next, s.in.rowsDone}
	if s.in.merger != nil {
		reached = place{offset: s.in.merger.serial}
	}
	for len(s.calls) > 0 && s.calls[0].at.before(reached) {
		s.stray = append(s.stray, s.calls[0])
		s.calls[0], s.calls = nil, s.calls[1:]
	}
	s.stray = slices.DeleteFunc(s.stray, (*call).pass)
	if s.next.before(reached) {
		s.next, s.rest, s.stuck = reached, nil, false
	}
	if s.in.merger != nil {
		s.visitMerged(t)
		return
	}
	for !s.stuck && len(s.calls) < t.slow.window {
		r := s.find()
		if r == nil || r.Offset >= s.in.halt {
			return
		}
		s.stuck = !s.visit(t, r)
	}
}

// visitMerged runs the rows that are in order already. Their serial numbers are their places.
func (s *scout) visitMerged(t *Task) {
	m := s.in.merger
	for rows := m.ready()[s.next.offset-m.serial:]; len(rows) > 0 && !s.stuck && len(s.calls) < t.slow.window; rows = rows[1:] {
		s.stuck = !s.run(t, func() error { return s.in.onRow(&rows[0].Row) })
		if !s.stuck {
			s.next.offset++
		}
	}
}

// find returns the record that next is at or before, if it has been fed.
func (s *scout) find() *Record {
	for _, batch := range s.in.queue {
		if batch[len(batch)-1].Offset < s.next.offset {
			continue
		}
		i, found := slices.BinarySearchFunc(batch, s.next.offset, func(r Record, offset int64) int { return cmp.Compare(r.Offset, offset) })
		if !found {
			s.next = place{offset: batch[i].Offset}
		}
		return &batch[i]
	}
	return nil
}

// visit runs next and moves on from it. A failure is left for its turn to report.
func (s *scout) visit(t *Task, r *Record) (ok bool) {
	switch {
	case r.Control:
	case !s.in.Repartition:
		if !s.run(t, func() error { return s.runRecord(r) }) {
			return false
		}
	case !s.readRow(r) || !s.row.isWatermark && !s.run(t, func() error { return s.in.onRow(&s.row) }):
		return false
	case len(s.rest) > 0:
		s.next.row++
		return true
	}
	s.next, s.rest = place{offset: r.Offset + 1}, nil
	return true
}

// runRecord asks for the record's time first, as its step expects. The step then no
// longer holds the head, which is opened again.
func (s *scout) runRecord(r *Record) error {
	if s.in.timeOf != nil {
		s.in.opened = false
		s.in.timeOf(r)
	}
	return s.in.onRecord(r)
}

func (s *scout) readRow(r *Record) (ok bool) {
	var err error
	rows := 1
	if s.rest == nil {
		_, s.rest, err = openEnvelope(r.Value)
		if isPiece(r.Value) {
			return false
		}
		rows += s.next.row
	}
	for ; rows > 0 && err == nil && len(s.rest) > 0; rows-- {
		s.rest, err = s.row.read(s.rest)
	}
	return rows == 0 && err == nil
}

// run takes back what the steps journal, which is their count of what they drop.
func (s *scout) run(t *Task, take func() error) (ok bool) {
	t.slow.scouting, t.undoable = s, true
	ok = Catch(take) == nil
	t.slow.scouting, t.undoable, t.Suspect = nil, false, UserError
	for _, undo := range slices.Backward(t.undo) {
		ok = undo() == nil && ok
	}
	clear(t.undo)
	t.undo = t.undo[:0]
	return ok
}

// headCalls returns the calls that were begun for what the input gives next.
func (s *scout) headCalls() []*call {
	head, n := place{s.in.offset(), s.in.rowsDone}, 0
	if s.in.merger != nil {
		head = place{offset: s.in.merger.serial}
	}
	for n < len(s.calls) && s.calls[n].at == head {
		n++
	}
	return s.calls[:n]
}
