package task

// Buffered is a step that holds work back until the commit.
type Buffered interface {
	// OpenBytes estimates the memory held back. It is 0 only with nothing to flush.
	OpenBytes() int

	// Save puts what the step still holds in its store. It comes after every
	// Flush, any of which may have given it more.
	Save() error
}

// A Flusher is a Buffered step whose work flows on to other steps.
type Flusher interface {
	// Flush passes the work on. It may leave some for a later commit, once more
	// returns false. InputWaits reports whether the task has more to process.
	Flush(more, inputWaits func() bool) error
	// DirtyBytes estimates the memory of what has yet to flow, which OpenBytes leaves out.
	DirtyBytes() int
}

// Buffers holds the steps that have work to do at a seal.
type Buffers struct {
	all       []Buffered
	flushers  []Flusher
	flushFrom int
	pending   []func() Pending
}

// Add registers a step for each seal. A Flusher is flushed after those before it,
// unless the last seal ran out of budget.
func (b *Buffers) Add(step Buffered) {
	b.all = append(b.all, step)
	if f, ok := step.(Flusher); ok {
		b.flushers = append(b.flushers, f)
	}
}

// CountPending adds a step that has keys to pass on in later commits.
func (b *Buffers) CountPending(count func() Pending) { b.pending = append(b.pending, count) }

// flush begins after the step that used up the last budget, so that none starves.
func (b *Buffers) flush(outputs *Outputs, more func(bytes int) bool, inputWaits func() bool) error {
	first, before := b.flushFrom, outputs.written
	b.flushFrom = 0
	for i := range b.flushers {
		at := (first + i) % len(b.flushers)
		err := b.flushers[at].Flush(func() bool {
			within := more(outputs.written - before)
			before = outputs.written
			if !within && b.flushFrom == 0 {
				b.flushFrom = at + 1
			}
			return within
		}, inputWaits)
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *Buffers) save() error {
	for _, step := range b.all {
		if err := step.Save(); err != nil {
			return err
		}
	}
	return nil
}
