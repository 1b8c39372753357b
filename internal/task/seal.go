package task

import (
	"errors"
	"fmt"
	"maps"

	"github.com/weirstreams/weir/state"
)

// A Checkpoint is a task's position, committed with all that the task wrote.
type Checkpoint struct {
	Offsets    map[string]int64  `json:"offsets"`          // the next record of each input
	Rows       map[string]int    `json:"rows,omitempty"`   // how many of that record's rows are done
	Clocks     map[string]int64  `json:"clocks,omitempty"` // each step's own time
	Commits    int64             `json:"commits"`
	KeyHeaders map[string][]byte `json:"keyHeaders,omitempty"` // of the topics joined in place

	OutputHeaders map[string][]byte `json:"outputHeaders,omitempty"` // of the keys in tables' outputs

	Times map[string]InputTime `json:"times,omitempty"` // of the inputs that a step's time depends on
}

func (c Checkpoint) clone() Checkpoint {
	c.Offsets, c.Rows, c.KeyHeaders = maps.Clone(c.Offsets), maps.Clone(c.Rows), maps.Clone(c.KeyHeaders)
	c.Clocks, c.OutputHeaders = maps.Clone(c.Clocks), maps.Clone(c.OutputHeaders)
	return c
}

// Work is what a task did between two seals. It must be committed whole or not
// at all, and then each of its Changes told so.
type Work struct {
	Writes     []Write
	Changes    []Changes
	Checkpoint Checkpoint

	// These are only for the metrics.
	Dropped map[Drop]Tally
	Pending Pending       // what it leaves to later commits
	Taken   []int64       // the records or rows of each of the sub-topology's Inputs
	Reads   []state.Reads // of each of its Stores
}

// A Write is the records for one output or repartition topic.
type Write struct {
	Topic       string
	Repartition bool // the records have no Time of their own
	Records     []Record
	Rows        int64 // in those of a repartition topic
}

// Changes are the records for one changelog, in the task's partition.
type Changes struct {
	Topic string
	*state.Changes
}

// Seal settles the tables and returns the work done. More is told the bytes that
// each key wrote; once it returns false, the other keys are owed to later seals.
func (t *Task) Seal(more func(bytes int) bool) (*Work, error) {
	if err := t.flush(more); err != nil {
		return nil, err
	}
	for _, b := range t.buffered {
		if err := b.Keep(); err != nil {
			return nil, err
		}
	}

	t.Globals.Release()
	work := &Work{Dropped: t.dropped, Pending: t.Pending()}
	for _, w := range t.writers {
		if write := w.drain(); len(write.Records) > 0 {
			work.Writes = append(work.Writes, write)
		}
	}
	for _, in := range t.inputs {
		work.Taken, in.taken = append(work.Taken, in.taken), 0
	}
	for _, r := range t.revisions {
		r.earlier = nil
	}
	for _, store := range t.sub.Stores {
		work.Reads = append(work.Reads, t.Stores[store.Name].TakeReads())
		changes, err := t.Stores[store.Name].Seal(t.limit(store.Changelog))
		if err != nil {
			return nil, t.storeError(store, err)
		}
		if changes != nil {
			work.Changes = append(work.Changes, Changes{store.Changelog, changes})
		}
	}
	t.checkpoint.Commits++
	t.checkpoint.Rows, t.checkpoint.Times = map[string]int{}, nil
	times := map[string]InputTime{}
	for i := range t.sub.InputsAt(t.Partition, t.Partitions) {
		in := t.inputs[i]
		t.checkpoint.Offsets[in.Topic] = in.position()
		if time, timed := in.time(); timed {
			times[in.Topic], t.checkpoint.Times = time, times
		}
		if in.rowsDone > 0 {
			t.checkpoint.Rows[in.Topic] = in.rowsDone
		}
	}
	t.recordClocks()
	work.Checkpoint = t.checkpoint.clone()
	t.written, t.dropped, t.moved = 0, nil, false
	return work, nil
}

// flush begins after the step that used up the last budget, so that none starves.
func (t *Task) flush(more func(bytes int) bool) error {
	first, before := t.flushFrom, t.written
	t.flushFrom = 0
	for i := range t.owing {
		at := (first + i) % len(t.owing)
		err := t.owing[at].Flush(func() bool {
			within := more(t.written - before)
			before = t.written
			if !within && t.flushFrom == 0 {
				t.flushFrom = at + 1
			}
			return within
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *Task) storeError(store Store, err error) error {
	step := fmt.Sprintf("store %q", store.Name)
	row, ok := errors.AsType[*state.RowError](err)
	if !ok {
		return fmt.Errorf("%s: %w", step, err)
	}
	if row.Needs > 0 {
		err = fmt.Errorf("a key cannot go in chunks: %w", t.tooLarge(store.Changelog, row.Needs))
	}
	return &KeyError{Step: step, Key: Quote(row.Key[1:]), Err: err}
}
