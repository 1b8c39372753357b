package task

// A Compactor compacts the output buffer: what a key gives replaces what it gave earlier
// in the same commit. It is for a table with no store, which has nowhere to keep a dirty
// key and so must flush each change at once.
type Compactor struct {
	outputs *Outputs
	earlier map[string][]recordRef
	current []recordRef
}

// A recordRef is the place of a record that waits for the seal.
type recordRef struct {
	writer *writer
	index  int
}

// Replace withdraws a key's outputs. What write gives to sinks takes their place.
func (c *Compactor) Replace(id []byte, write func() error) error {
	key, earlier := string(id), c.earlier[string(id)]
	toggle(earlier)
	if c.outputs.undo.Active() {
		c.outputs.undo.Log(func() error {
			toggle(earlier)
			c.earlier[key] = earlier
			return nil
		})
	}
	if c.earlier == nil {
		c.earlier = map[string][]recordRef{}
	}
	c.outputs.compacting = c
	defer func() {
		if len(earlier)+len(c.current) > 0 {
			c.earlier[key] = c.current
		}
		c.outputs.compacting, c.current = nil, nil
	}()
	return write()
}

// toggle withdraws records, or puts them back. One whose Partition is negative is not sent.
func toggle(refs []recordRef) {
	for _, ref := range refs {
		r := &ref.writer.records[ref.index]
		r.Partition = ^r.Partition
	}
}
