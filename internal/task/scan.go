package task

import (
	"bytes"

	"github.com/weirstreams/weir/state"
)

// A Scan is a walk over a store, a bounded piece at a time. Its cursor is in the checkpoint.
type Scan struct {
	name, what string
	stage      int
	step       ScanStep
	blocked    func() bool

	cursor []byte // nil until it has started, and empty at its start
	done   bool
	rows   int64
}

// A ScanStep goes on from a cursor. It returns the next, or nil at the end, and how many rows it visited.
type ScanStep func(cursor []byte) (next []byte, rows int, err error)

// scanDone is the cursor of a scan that has ended. No store's key starts so.
var scanDone = []byte{0xff}

// A ScanPlan names a scan within its task, and says when it runs.
type ScanPlan struct {
	Name, What string // What is for people
	Stage      int
	Writes     []string // the repartition topics whose readers it must not outrun
}

// Add schedules a scan.
func (s *Stages) Add(plan ScanPlan, step ScanStep) *Scan {
	c := &Scan{name: plan.Name, what: plan.What, stage: plan.Stage, step: step, blocked: s.inputs.blockedBy(plan.Writes), cursor: s.cursors[plan.Name]}
	c.done = plan.Stage <= s.ended || bytes.Equal(c.cursor, scanDone)
	if c.cursor == nil && plan.Stage == 1 {
		c.cursor = []byte{}
	}
	s.scans = append(s.scans, c)
	return c
}

// Started reports whether the scan's stage has come. A nil scan has started and is done.
func (c *Scan) Started() bool { return c.Done() || c.cursor != nil }

// Done reports whether the scan has come to its end.
func (c *Scan) Done() bool { return c == nil || c.done }

// Over reports whether its stage has ended, so that the keys which were dirty at its end have been flushed too.
func (s *Stages) Over(c *Scan) bool { return c.stage <= s.ended }

// Passed reports whether the scan has visited a key of its store.
func (c *Scan) Passed(key []byte) bool { return c.Done() || bytes.Compare(key, c.cursor) < 0 }

func (c *Scan) ready() bool { return !c.done && c.cursor != nil && !c.blocked() }

func (c *Scan) run() (size int, err error) {
	next, rows, err := c.step(c.cursor)
	c.cursor, c.done, c.rows = next, next == nil, c.rows+int64(rows)
	return (1 + rows) * timerSize, err
}

// A piece of a scan ends after so many rows, or once it has written so many bytes.
const (
	rowsAtOnce  = 256
	bytesAtOnce = 256 << 10
)

// ScanStore returns the step of a scan that visits a store's keys with a prefix. Visit may use
// the store. If group is set it cuts a key down to that of its group, which is visited once.
func ScanStore(t *Context, store *state.Store, prefix []byte, group func(key []byte) []byte, visit func(key []byte) error) ScanStep {
	return func(cursor []byte) (next []byte, rows int, err error) {
		if len(cursor) == 0 {
			cursor = prefix
		}
		keys, next, err := nextKeys(store, prefix, cursor, group)
		before := t.Outputs.written
		for ; rows < len(keys) && err == nil; rows++ {
			if t.Outputs.written-before > bytesAtOnce {
				return keys[rows], rows, nil
			}
			err = visit(keys[rows])
		}
		return next, rows, err
	}
}

// nextKeys reads a piece's keys. It reads little more than a piece may write, as what is not
// visited is read again, and it seeks past the rest of a large group.
func nextKeys(store *state.Store, prefix, from []byte, group func([]byte) []byte) (keys [][]byte, next []byte, err error) {
	rows, size := 0, 0
	err = store.ScanFrom(prefix, from, func(key, value []byte) error {
		enough := rows >= 16*rowsAtOnce || size > bytesAtOnce
		rows, size = rows+1, size+len(key)+len(value)
		if group != nil {
			key = group(key)
		}
		again := len(keys) > 0 && bytes.Equal(key, keys[len(keys)-1])
		switch {
		case again && enough:
			next = beyond(key)
		case again:
			return nil
		case enough || len(keys) == rowsAtOnce:
			next = bytes.Clone(key)
		default:
			keys = append(keys, bytes.Clone(key))
			return nil
		}
		return state.ErrStopScan
	})
	return keys, next, err
}

// beyond returns the least key that is above all those with a prefix.
func beyond(prefix []byte) []byte {
	key := bytes.Clone(prefix)
	for key[len(key)-1] == 0xff {
		key = key[:len(key)-1]
	}
	key[len(key)-1]++
	return key
}
