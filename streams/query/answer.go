package query

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/runtime/queryable"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/state"
)

// A request is for one Key, or for the first rows within some bounds, in each of some
// partitions.
type request struct {
	Format     int     `json:"format"`
	Changelog  string  `json:"changelog"` // an address may have passed to another app
	Partitions []int32 `json:"partitions"`
	Stale      bool    `json:"stale,omitempty"`

	Key []byte `json:"key,omitzero"`
	bounds
	Rows  int `json:"rows,omitempty"`
	Bytes int `json:"bytes,omitempty"`

	Large int  `json:"large,omitempty"` // the size past which a group's values are left out
	Items bool `json:"items,omitempty"` // asks for those of the Key
}

// A page is one partition's answer, as of one commit.
type page struct {
	Rows []storedRow `json:"rows"`
	UpTo []byte      `json:"upTo,omitzero"` // the id up to which it has all rows; nil if that is all of them
}

// A localStore answers requests from this instance's own copies of a table, and never forwards.
type localStore struct {
	spec  plan.Table
	order order
}

func (l localStore) answer(ctx context.Context, s *queryable.Instance, q *request) (pages []page, err error) {
	read := queryable.Read{Store: l.spec.Store, Partitions: q.Partitions, Prefix: l.commonPrefix(q), Stale: q.Stale}
	within, err := l.order.span(q.bounds)
	if err != nil {
		return nil, err
	}
	err = s.Read(ctx, read, func(ctx context.Context, p *state.Snapshot) (err error) {
		ids, more := [][]byte{q.Key}, false
		if q.Key == nil {
			c := selection{localStore: l, snapshot: p, prefix: read.Prefix, span: within, wanted: q.Rows + 1}
			if ids, err = c.ids(ctx); err != nil {
				return err
			}
			ids, more = ids[:min(len(ids), q.Rows)], len(ids) > q.Rows
		}
		loaded, err := l.load(p, ids, more, q)
		pages = append(pages, loaded)
		return err
	})
	return pages, err
}

// commonPrefix returns what all the store's keys that a request may read start with.
func (l localStore) commonPrefix(q *request) []byte {
	if q.Key != nil {
		return l.storeKey(q.Key)
	}
	inner := l.order.windowsOf(q.bounds)
	if inner == nil || l.spec.Grouped {
		return operator.RowKey(nil, nil)
	}
	prefix := operator.RowKey(nil, inner)
	// The zero leaves out the longer keys. It starts the end of any window that an
	// aggregate can have begun by then.
	if _, last, _ := operator.CutSpan(q.Last); l.spec.Place.Wraps > 0 && last.Start <= endOfTime.UnixMilli() {
		prefix = append(prefix, 0)
	}
	return prefix
}

func (l localStore) storeKey(id []byte) []byte {
	if l.spec.Grouped {
		return operator.GroupKey(nil, id)
	}
	return operator.RowKey(nil, id)
}

func (l localStore) load(p *state.Snapshot, ids [][]byte, more bool, q *request) (loaded page, err error) {
	room := q.Bytes
	for i, id := range ids {
		row := storedRow{ID: id}
		if l.spec.Place.Wraps == 0 || operator.IsWindow(id) {
			row.Value, row.Time, err = l.spec.Load(p, l.storeKey(id), cmp.Or(q.Large, math.MaxInt))
			row.Large = errors.Is(err, plan.ErrLargeGroup)
			if err != nil && !row.Large {
				return loaded, fmt.Errorf("the stored row of %s: %w", task.Quote(id), err)
			}
		}
		if row.Large {
			room -= q.Large
		}
		if row.Value != nil || row.Large {
			loaded.Rows = append(loaded.Rows, row)
		}
		room -= len(id) + len(row.Value)
		if last := i == len(ids)-1; last && more || !last && room <= 0 {
			loaded.UpTo = id
			break
		}
	}
	return loaded, nil
}

// A selection finds the least keys of a span, in memory for twice as many.
type selection struct {
	localStore
	snapshot *state.Snapshot
	prefix   []byte
	span     span
	wanted   int

	chosen []storedRow // with only ID and rank
	group  []byte      // the last that was seen
}

func (c *selection) ids(ctx context.Context) (ids [][]byte, err error) {
	if c.order.runs == noRuns {
		err = c.scan(ctx, c.prefix, nil)
	} else {
		err = c.scanRuns(ctx)
	}
	c.trim()
	for _, row := range c.chosen {
		ids = append(ids, row.ID)
	}
	return ids, err
}

func (c *selection) scanRuns(ctx context.Context) error {
	for next := c.prefix; bytes.HasPrefix(next, c.prefix); {
		var from, end []byte
		err := c.snapshot.Keys(c.prefix, next, func(key []byte) error {
			from, end = c.order.run(key, c.span.seek)
			return state.ErrStopScan
		})
		if end == nil || err != nil {
			return err
		}
		if err := c.scan(ctx, slices.MaxFunc([][]byte{from, next}, bytes.Compare), end); err != nil {
			return err
		}
		next = end
	}
	return nil
}

// scan considers the store's keys from one on: those of the run that ends at end, or
// with none all of them.
func (c *selection) scan(ctx context.Context, from, end []byte) error {
	taken := 0
	return c.snapshot.Keys(c.prefix, from, func(key []byte) (err error) {
		if end != nil && (taken == c.wanted || bytes.Compare(key, end) >= 0) {
			return state.ErrStopScan
		}
		id := operator.RowID(key)
		if c.spec.Grouped {
			id, _, err = task.CutField(id)
			if err != nil || c.group != nil && bytes.Equal(id, c.group) {
				return err
			}
			c.group = append([]byte{}, id...)
		}
		rank, err := c.order.rank(id)
		switch above := c.span.high != nil && bytes.Compare(rank, c.span.high) >= 0; {
		case err != nil:
			return err
		case above && end != nil:
			return state.ErrStopScan
		case !above && bytes.Compare(rank, c.span.low) >= 0:
			taken++
			c.chosen = append(c.chosen, storedRow{ID: rank[len(rank)-len(id):], rank: rank})
			if len(c.chosen) == 2*c.wanted {
				c.trim()
			}
		}
		return ctx.Err()
	})
}

func (c *selection) trim() {
	slices.SortFunc(c.chosen, func(a, b storedRow) int { return bytes.Compare(a.rank, b.rank) })
	if len(c.chosen) > c.wanted {
		c.span.high, c.chosen = c.chosen[c.wanted].rank, c.chosen[:c.wanted]
	}
}

func (l localStore) items(ctx context.Context, s *queryable.Instance, q *request, visit func(item []byte) error) error {
	read := queryable.Read{Store: l.spec.Store, Partitions: q.Partitions, Prefix: l.storeKey(q.Key), Stale: q.Stale}
	return s.Read(ctx, read, func(ctx context.Context, p *state.Snapshot) error {
		return l.spec.Items(p, read.Prefix, func(item []byte) error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return visit(append([]byte{}, item...))
		})
	})
}
