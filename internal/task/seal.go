package task

import (
	"errors"
	"fmt"
	"maps"

	"github.com/weirstreams/weir/state"
)

// Seal flushes the tables and returns the work done. More is told the bytes that each
// key wrote; once it returns false, the other dirty keys are left to later seals.
func (t *Task) Seal(more func(bytes int) bool) (*Work, error) {
	c := t.ctx
	if !c.Inputs.stopped {
		if err := c.Buffers.flush(&c.Outputs, more, t.Ready); err != nil {
			return nil, err
		}
	}
	if err := c.Buffers.save(); err != nil {
		return nil, err
	}
	c.Globals.Release()
	work := &Work{Writes: c.Outputs.drain(), Checkpoint: t.checkpoint(), Dropped: c.Drops.tallies, Pending: t.Pending()}
	for _, in := range c.Inputs.all {
		work.Taken, in.taken = append(work.Taken, in.taken), 0
	}
	for _, store := range t.sub.Stores {
		work.Reads = append(work.Reads, c.Stores[store.Name].TakeReads())
		changes, err := c.Stores[store.Name].Seal(c.Outputs.limit(store.Changelog))
		if err != nil {
			return nil, t.storeError(store, err)
		}
		if changes != nil {
			work.Changes = append(work.Changes, Changes{store.Changelog, changes})
		}
	}
	c.Drops.tallies, c.Inputs.moved = nil, false
	return work, nil
}

// checkpoint returns the next one, which shares no memory with the task.
func (t *Task) checkpoint() Checkpoint {
	c := t.ctx
	t.commits++
	c.Time.recordClocks()
	next := Checkpoint{
		Commits: t.commits, Rows: map[string]int{}, Clocks: maps.Clone(c.Time.saved),
		Placed: maps.Clone(c.Inputs.placed), OutputHeaders: maps.Clone(c.Outputs.keyHeaders), Pending: t.Pending().Keys > 0,
		Replays: c.replay.checkpoint(),
	}
	t.sealStages(&next)
	times := map[string]InputTime{}
	for i := range t.sub.InputsAt(c.Partition, c.Partitions) {
		in := c.Inputs.all[i]
		t.offsets[in.Topic] = in.position()
		if time, timed := in.time(); timed {
			times[in.Topic], next.Times = time, times
		}
		if !in.Repartition {
			setEntry(&next.Read, in.Topic, in.readState(c.Timers.wall, t.commits))
		}
		if in.rowsDone > 0 {
			next.Rows[in.Topic] = in.rowsDone
		}
	}
	next.Offsets = maps.Clone(t.offsets)
	return next
}

func (t *Task) storeError(store Store, err error) error {
	step := fmt.Sprintf("store %q", store.Name)
	row, ok := errors.AsType[*state.RowError](err)
	if !ok {
		return fmt.Errorf("%s: %w", step, err)
	}
	if row.Needs > 0 {
		err = fmt.Errorf("a key cannot go in chunks: %w", t.ctx.Outputs.tooLarge(store.Changelog, row.Needs))
	}
	return &KeyError{Step: step, Key: Quote(row.Key[1:]), Err: err}
}
