package table

import (
	"bytes"
	"slices"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
)

// tagMissed starts the store key of a key that has changed while a leaf was held: the leaf's name, and then the key.
const tagMissed = 'm'

// rescans are the scans by which a leaf gets rows that have not changed, as it must after a
// release. They are nil for a leaf that has none.
type rescans struct {
	task *task.Context
	all  []rescan

	key []byte
}

type rescan struct {
	plan.Rescan
	scan   *task.Scan
	root   *root
	missed []byte // the prefix
}

func openRescans[K any](scope *plan.Scope, flusher *Flusher[K]) *rescans {
	declared := scope.Rescans()
	if len(declared) == 0 {
		return nil
	}
	leaf := &rescans{task: scope.Task}
	for _, d := range declared {
		r := rescan{Rescan: d, root: operator.As[interface{ rootOf() *root }](d.Root).rootOf(), missed: task.AppendField([]byte{tagMissed}, []byte(d.Leaf))}
		r.scan = scope.Task.Stages.Add(d.ScanPlan, r.step(scope.Task, func(id []byte) error { return flusher.rescan(leaf, r.root, id) }))
		leaf.all = append(leaf.all, r)
	}
	return leaf
}

// step goes through the keys that were missed, and then through the rows.
func (r *rescan) step(t *task.Context, visit func(id []byte) error) task.ScanStep {
	store, rowPrefix := r.root.store, operator.RowKey(nil, nil)
	missed := task.ScanStore(t, store, r.missed, nil, func(key []byte) error {
		store.Put(key, nil)
		return visit(key[len(r.missed):])
	})
	rows := task.ScanStore(t, store, rowPrefix, nil, func(key []byte) error { return visit(operator.RowID(key)) })
	if r.root.grouped {
		rows = task.ScanStore(t, store, rowPrefix, groupOf, func(key []byte) error {
			id, _, err := task.CutField(operator.RowID(key))
			if err != nil {
				return err
			}
			return visit(id)
		})
	}
	return func(cursor []byte) (next []byte, visited int, err error) {
		if bytes.HasPrefix(cursor, rowPrefix) {
			return rows(cursor)
		}
		next, visited, err = missed(cursor)
		if next == nil {
			next = rowPrefix
		}
		return next, visited, err
	}
}

// groupOf cuts the store key of a group's row down to its operator.GroupKey.
func groupOf(key []byte) []byte {
	_, member, _ := task.CutField(operator.RowID(key)) // the scan's visit reports a bad one
	return key[:len(key)-len(member)]
}

// mayHaveUnknownRow reports whether the leaf may have a row for a key that its table knows nothing
// of, and that no scan is left to delete. A scan misses the rows that are deleted ahead of it. A
// change to a store that is not scanned, such as the right side of a left join, hides no key from it.
func (s *rescans) mayHaveUnknownRow(changes []change, roots []*root) bool {
	if s == nil || s.task.Stages.Over(s.all[0].scan) {
		return false
	}
	return slices.ContainsFunc(roots, func(at *root) bool {
		return changes[at.index].due() && (at.store == nil || slices.ContainsFunc(s.all, func(r rescan) bool { return r.root == at }))
	})
}

// hold reports whether the leaf must go without a change, as what it reads is not yet complete.
func (s *rescans) hold(id []byte, changes []change) bool {
	if s == nil || !s.all[0].Holds || s.all[0].scan.Started() {
		return false
	}
	for i := range s.all {
		if r := &s.all[i]; r.Remembers && changes[r.root.index].changed && changes[r.root.index].existed {
			s.key = append(append(s.key[:0], r.missed...), id...)
			r.root.store.Put(s.key, operator.AppendStamp(nil, 0))
		}
	}
	return true
}

// give runs the leaf for a row that only the steps which are being filled should get.
func (s *rescans) give(leaf func() error) error {
	s.task.Stages.Audience = task.Filling
	defer func() { s.task.Stages.Audience = task.Everyone }()
	return leaf()
}
