package table

import (
	"bytes"
	"fmt"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/operator/timer"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
)

const tagSuppressed = 's' // a key's latest change, while it waits

// Suppress declares the table that follows another after a wait, which settings
// reads from the step's arguments.
func Suppress[K, V any](in plan.Edge[K, V], name string, settings func(*plan.Node) (limit int64, timing operator.Timing)) plan.Edge[K, V] {
	n := in.Then(&plan.Node{Op: "Suppress", Name: name, Kind: plan.Root, Table: true, Stores: true, EveryUpdate: true, FollowsParent: true, RowsOnlyForJoin: true})
	limit, timing := settings(n)
	n.Time = timing.Declare(plan.Time{Ordered: true, Punctual: true, Hold: plan.HoldFor(limit)})
	n.Wire = func(scope *plan.Scope) (err error) {
		s := &suppressor[K, V]{scope: scope, values: operator.Values(scope, in.Values, scope.Changelog()), watermark: scope.Watermark(), lookedUp: scope.FeedsJoin()}
		s.instant, s.unordered = scope.Instant(0), scope.Held()
		parent := Parent[K, V](scope, 0)
		parent.OnChange(scope, s.take)
		if s.root, err = NewRoot[K](scope, s.load); err != nil {
			return err
		}
		if c := parent.Flusher.closingOf(in.Node); c != nil {
			c.waits = append(c.waits, s.isWaiting)
		}
		parent.forgetExpired(scope)
		s.timers, err = timer.NewQueue(scope, 0, func() int64 { return s.watermark.Ago(limit) }, s.release)
		return err
	}
	return in.At(n)
}

// A suppressor has each waiting key on its timer queue, under the time of its first change.
type suppressor[K, V any] struct {
	scope     *plan.Scope
	values    *operator.Codec[V]
	root      *Root[K]
	watermark *task.Watermark
	instant   func() task.Instant
	unordered bool // its changes may come out of order, from a step that held them back
	timers    *timer.Queue
	lookedUp  bool

	leaving    []byte // the change that is being released, as it was stored
	key, value []byte
}

func (s *suppressor[K, V]) waitingKey(id []byte) []byte {
	s.key = append(append(s.key[:0], tagSuppressed), id...)
	return s.key
}

func (s *suppressor[K, V]) isWaiting(id []byte) (bool, error) {
	stored, err := s.scope.Store.Get(s.waitingKey(id))
	return stored != nil, err
}

func (s *suppressor[K, V]) take(key *Key[K], row *Row[V]) (err error) {
	var encoded []byte
	if row.Present {
		if encoded, err = s.values.Reuse(row.Value, row.Raw); err != nil {
			return err
		}
	}
	id, time := key.ID, row.Time
	s.watermark.Saw(time)
	waiting, err := s.scope.Store.Get(s.waitingKey(id))
	switch {
	case err != nil:
	case waiting == nil:
		// A change that is dated ahead of its partition's time waits no longer for that.
		s.timers.Put(min(time, max(s.instant().Time(), s.watermark.Now())), id, nil)
	case s.unordered:
		// The steps downstream count on no release being older than its first change.
		time, _, err = operator.CutChange(waiting)
		time = max(time, row.Time)
	}
	if err != nil {
		return err
	}
	s.value = task.AppendField(operator.AppendStamp(s.value[:0], time), encoded)
	s.scope.Store.Put(s.waitingKey(id), s.value)
	return nil
}

func (s *suppressor[K, V]) release(_ int64, id, _ []byte) error {
	store, flusher := s.scope.Store, s.root.flusher
	stored, err := store.Get(s.waitingKey(id))
	if err != nil {
		return err
	}
	change := bytes.Clone(stored)
	time, value, err := operator.CutChange(change)
	if err != nil {
		return fmt.Errorf("key %s: %w", task.Quote(id), err)
	}
	store.Put(s.key, nil)

	s.key = operator.RowKey(s.key, id)
	if err := s.root.History.Before(s.key, s.watermark.Now()); err != nil {
		return err
	}
	s.root.markDirty(id, mark{existed: true, time: time})
	s.leaving = change
	err = flusher.flushNow(id)
	s.leaving = nil
	if err != nil {
		return err
	}

	// The row is read again only by a join, or when a key that is held back is tried.
	s.key = operator.RowKey(s.key, id)
	if value != nil && (s.lookedUp || flusher.isPending(id)) {
		store.Put(s.key, change)
	} else if stored, err = store.Get(s.key); stored != nil {
		store.Put(s.key, nil)
	}
	if err != nil {
		return err
	}
	return flusher.sweep(id)
}

func (s *suppressor[K, V]) load(id []byte, row *Row[V]) (err error) {
	stored := s.leaving
	if stored == nil {
		s.key = operator.RowKey(s.key, id)
		stored, err = s.root.History.Get(s.key)
		if stored == nil || err != nil {
			return err
		}
		stored = bytes.Clone(stored) // the row may outlast the next call to the store
	}
	row.Time, row.Raw, err = operator.CutChange(stored)
	if row.Raw == nil || err != nil {
		return err
	}
	row.Present = true
	row.Value, err = s.values.Decode(row.Raw)
	return err
}
