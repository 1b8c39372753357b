package task

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/state"
)

// A GlobalLog describes the topic of a global table, as it is now.
type GlobalLog struct {
	ID           string        // differs for another cluster, and for a topic that was made again
	Starts, Ends []int64       // by partition
	Tombstones   time.Duration // how long compaction keeps a deletion
	Tiered       bool          // its older records may be in remote storage

	Has func(fingerprint string) (bool, error) // as in a state.Changelog
}

// A GlobalCopy loads a global table into a store. One goroutine uses it, while
// tasks read the store. All partitions share the store, so that a lookup is one
// read, and their positions are a row that is committed with the others.
type GlobalCopy struct {
	Global
	Next []int64 // the offset to go on from, by partition

	// Lost says that the topic no longer has the place where the store stood, so
	// that it was emptied.
	Lost bool

	// Wait is as in an Env.
	Wait func(cause error, tries int) error

	policy Policy
	store  *state.Store
	ends   []int64
}

// Open is Plan.OpenGlobal for a table that is in no plan.
func (g Global) Open(db *state.DB, log GlobalLog, policy Policy) (c *GlobalCopy, err error) {
	c = &GlobalCopy{Global: g, Next: slices.Clone(log.Starts), policy: policy, ends: log.Ends}
	if c.store, err = db.Store(g.Store(), 0); err != nil {
		return nil, err
	}
	defer c.store.Abort() // to let go of the files that it has read
	whole := state.Changelog{
		ID: fmt.Sprint(log.ID, "/", len(log.Ends), "/", g.Keys, "/", globalFormat), End: sumOffsets(log.Ends), DeleteRetention: log.Tombstones,
		Has: log.Has,
	}
	if from, err := c.store.Resume(whole); from == 0 || err != nil {
		return c, err
	}
	stored, err := c.store.Get([]byte{tagGlobalPositions})
	if stored == nil || err != nil {
		return c, err // the topic was empty
	}
	if err = CheckFormat(stored, globalFormat); err == nil {
		_, err = cutVarints(c.Next, stored[1:])
	}
	if err != nil {
		return nil, fmt.Errorf("%s: its positions: %w", g.Step, err)
	}
	for i, next := range c.Next {
		c.Lost = c.Lost || next < log.Starts[i] || next > log.Ends[i]
	}
	if !c.Lost {
		return c, nil
	}
	copy(c.Next, log.Starts)
	if err = db.Remove(g.Store(), 0); err == nil {
		_, err = c.store.Resume(whole)
	}
	return c, err
}

// Rows returns the copy's store, for others to read.
func (c *GlobalCopy) Rows() *state.Store { return c.store }

func sumOffsets(offsets []int64) (sum int64) {
	for _, offset := range offsets {
		sum += offset
	}
	return sum
}

// Lacks returns how many of the offsets that the topic had at first are yet to be loaded.
func (c *GlobalCopy) Lacks() (offsets int64) {
	for i, end := range c.ends {
		offsets += max(0, end-c.Next[i])
	}
	return offsets
}

// CaughtUp records that the copy lacks nothing of what its topic holds now.
func (c *GlobalCopy) CaughtUp() {
	if next := sumOffsets(c.Next); next > 0 && c.Lacks() == 0 {
		c.store.CaughtUp(next)
	}
}

// Apply commits the next records of a partition, of which there is at least one,
// and returns the count of those that it left out.
func (c *GlobalCopy) Apply(partition int32, records []Record) (map[Drop]Tally, error) {
	defer c.store.Abort() // to let go of the files that it has read
	changes, drops := make(map[string][]byte, len(records)), Drops{undo: &Undo{}}
	for _, r := range records {
		if r.Control {
			continue
		}
		if r.Key == nil {
			drops.Count(c.Step, "no key", 0)
			continue
		}
		id, err := c.identify(r.Key)
		if err != nil {
			err = &RecordError{Topic: c.Topic, Partition: partition, Offset: r.Offset, Step: c.Step, Err: err}
			if !errors.As(err, new(blamed)) {
				return nil, err
			}
			if c.policy.Undecodable == Stop {
				return nil, fmt.Errorf("%w\nA global table has no offset to move; fix the serde, or set Config.OnFailure.Undecodable to leave the record out", err)
			}
			drops.add(Drop{c.Step, Undecodable.String() + ", skipped"}, err, 0)
			continue
		}
		key := append([]byte{tagGlobalRow}, id...)
		if changes[string(key)], err = c.change(key, GlobalRow{partition, r.Offset, r.Time, r.Value}, changes); err != nil {
			return nil, fmt.Errorf("%s: key %s: %w", c.Step, Quote(id), err)
		}
	}

	c.Next[partition] = records[len(records)-1].Offset + 1
	positions := []byte{globalFormat}
	for _, next := range c.Next {
		positions = binary.AppendVarint(positions, next)
	}
	changes[string(rune(tagGlobalPositions))] = positions
	return drops.tallies, c.store.Restore(func(yield func(key, value []byte) bool) {
		for _, key := range slices.Sorted(maps.Keys(changes)) {
			if !yield([]byte(key), changes[key]) {
				return
			}
		}
	}, sumOffsets(c.Next))
}

// identify blames the error of a key that is at fault.
func (c *GlobalCopy) identify(key []byte) (id []byte, err error) {
	for tries := 1; ; tries++ {
		err = Catch(func() (err error) {
			id, err = c.Identify(key)
			return err
		})
		switch {
		case err == nil:
			return id, nil
		case errors.Is(err, serde.ErrUnavailable):
			if err := c.Wait(err, tries); err != nil {
				return nil, err
			}
		case isExternal(err):
			return nil, err
		default:
			return nil, Blame(Undecodable, fmt.Errorf("cannot decode the key: %w", err))
		}
	}
}

// change returns what is stored under a key once it has a new row. A deletion is
// kept as a row only while another partition has, or may yet show, an older value.
func (c *GlobalCopy) change(key []byte, row GlobalRow, changes map[string][]byte) (_ []byte, err error) {
	rows, alone := []GlobalRow{row}, len(c.Next) == 1
	stored, changed := changes[string(key)]
	if !changed && !alone {
		stored, err = c.store.Get(key)
	}
	if stored != nil && err == nil {
		rows, err = readGlobalRows(rows, stored)
	}
	if err != nil {
		return nil, err
	}
	rows = rows[:1+len(slices.DeleteFunc(rows[1:], func(old GlobalRow) bool { return old.Partition == row.Partition }))]
	if !slices.ContainsFunc(rows, func(r GlobalRow) bool { return r.Value != nil }) && (alone || c.Lacks() == 0) {
		return nil, nil
	}
	return encodeGlobalRows(rows), nil
}
