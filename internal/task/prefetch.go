package task

import (
	"cmp"
	"slices"
)

// A prefetcher runs an input's queued records ahead of their turn, through only the
// stateless steps that lead to an async call, so that many calls are under way at
// once. Each record is then taken in its turn like any other, and finds its result
// waiting. So positions, the failure policy and the order of outputs are just what
// they are without it.
//
// Holding records inside the step instead would let other branches run ahead of it,
// by as much as the calls happened to take, and could not undo a record that fails.
type prefetcher struct {
	in        *input
	async     *AsyncCalls
	calls     []*call // in the order of their records
	abandoned []*call // still at work for records that were left out

	next  rowPosition // the first that it has not run
	rest  []byte      // the rows from there on, if it is within an envelope
	stuck bool        // next cannot be run ahead, and none may overtake it
	row   Row
}

// advance forgets the calls of the records that are done, and begins more.
func (p *prefetcher) advance() {
	reached := rowPosition{p.in.next, p.in.rowsDone}
	if p.in.merger != nil {
		reached = rowPosition{offset: p.in.merger.serial}
	}
	for len(p.calls) > 0 && p.calls[0].at.before(reached) {
		p.abandoned = append(p.abandoned, p.calls[0])
		p.calls[0], p.calls = nil, p.calls[1:]
	}
	p.abandoned = slices.DeleteFunc(p.abandoned, (*call).pass)
	if p.next.before(reached) {
		p.next, p.rest, p.stuck = reached, nil, false
	}
	if p.in.merger != nil {
		p.visitMerged()
		return
	}
	for !p.stuck && len(p.calls) < p.async.window {
		r := p.find()
		if r == nil || r.Offset >= p.in.halt || p.in.cutoff != nil && r.Offset >= p.in.cutoff.Offset {
			return
		}
		p.stuck = !p.visit(r)
	}
}

// visitMerged runs the rows that are in order already. Their serial numbers are their places.
func (p *prefetcher) visitMerged() {
	m := p.in.merger
	for rows := m.ready()[p.next.offset-m.serial:]; len(rows) > 0 && !p.stuck && len(p.calls) < p.async.window; rows = rows[1:] {
		p.stuck = !p.run(func() error { return p.in.give(&rows[0].Row) })
		if !p.stuck {
			p.next.offset++
		}
	}
}

// find returns the record that next is at or before, if it has been fed.
func (p *prefetcher) find() *Record {
	for _, batch := range p.in.queue {
		if batch[len(batch)-1].Offset < p.next.offset {
			continue
		}
		i, found := slices.BinarySearchFunc(batch, p.next.offset, func(r Record, offset int64) int { return cmp.Compare(r.Offset, offset) })
		if !found {
			p.next = rowPosition{offset: batch[i].Offset}
		}
		return &batch[i]
	}
	return nil
}

// visit runs next and moves on from it. A failure is left for its turn to report.
func (p *prefetcher) visit(r *Record) (ok bool) {
	switch {
	case r.Control:
	case !p.in.Repartition:
		if !p.run(func() error { return p.runRecord(r) }) {
			return false
		}
	case !p.readRow(r) || !p.row.isWatermark && !p.run(func() error { return p.in.give(&p.row) }):
		return false
	case len(p.rest) > 0:
		p.next.row++
		return true
	}
	p.next, p.rest = rowPosition{offset: r.Offset + 1}, nil
	return true
}

// runRecord asks for the record's time first, as its step expects. The step then no
// longer holds the head, which is opened again.
func (p *prefetcher) runRecord(r *Record) error {
	if p.in.timeOf != nil {
		p.in.opened = false
		p.in.timeOf(r)
	}
	return p.in.onRecord(r)
}

func (p *prefetcher) readRow(r *Record) (ok bool) {
	var err error
	switch {
	case len(p.rest) > 0:
		p.rest, err = p.row.read(p.rest)
	case isPiece(r.Value):
		return false
	default:
		p.rest, err = p.row.seek(r.Value, p.next.row)
	}
	return err == nil
}

// run takes back what the steps have logged, which is their count of what they drop.
func (p *prefetcher) run(take func() error) (ok bool) {
	p.async.prefetching = p
	err := p.async.undo.try(func() (keep bool) {
		ok = Catch(take) == nil
		return false
	})
	p.async.prefetching, p.async.failures.PanicFault = nil, UserError
	return ok && err == nil
}

// headCalls returns the calls that were begun for what the input gives next.
func (p *prefetcher) headCalls() []*call {
	head, n := rowPosition{p.in.offset(), p.in.rowsDone}, 0
	if p.in.merger != nil {
		head = rowPosition{offset: p.in.merger.serial}
	}
	for n < len(p.calls) && p.calls[n].at == head {
		n++
	}
	return p.calls[:n]
}

// A rowPosition is a record of an input, or a row of an envelope there.
type rowPosition struct {
	offset int64
	row    int
}

func (p rowPosition) before(q rowPosition) bool {
	return cmp.Or(cmp.Compare(p.offset, q.offset), cmp.Compare(p.row, q.row)) < 0
}
