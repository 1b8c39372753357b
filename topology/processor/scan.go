package processor

import (
	"bytes"
	"iter"
	"slices"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/state"
)

// A scan reads ahead a few rows at first, as many loops end early, and then more.
const (
	fewestAhead    = 4
	mostAhead      = 512
	mostBytesAhead = 1 << 20
)

// All yields the partition's rows in the order of their keys. The number serdes sort
// by value. Any other sorts by its bytes, less any registry framing, so serde.String
// sorts as Go's strings do.
//
// The loop may write to the store. It then meets each later key as that is when it
// gets there: a new one is yielded, and a deleted one is not.
func (s *Store[K, V]) All(c Scope) iter.Seq2[K, V] {
	return s.rows(c, func(*openStore[K, V], *scan) error { return nil })
}

// From is [Store.All] from the first key that is not below first.
func (s *Store[K, V]) From(c Scope, first K) iter.Seq2[K, V] {
	return s.rows(c, func(o *openStore[K, V], sc *scan) (err error) {
		sc.next, err = o.rowOf(nil, first)
		return err
	})
}

// Range is [Store.All] for the keys from first to last, both included.
func (s *Store[K, V]) Range(c Scope, first, last K) iter.Seq2[K, V] {
	return s.rows(c, func(o *openStore[K, V], sc *scan) (err error) {
		if sc.next, err = o.rowOf(nil, first); err == nil {
			sc.last, err = o.rowOf(nil, last)
		}
		return err
	})
}

// Prefix is [Store.All] for the keys whose bytes start with those of prefix. It is
// for serde.String, serde.Bytes and serdes of your own. It fails for JSON, Avro and
// numbers, where it could find no key but the prefix itself.
func (s *Store[K, V]) Prefix(c Scope, prefix K) iter.Seq2[K, V] {
	return s.rows(c, func(o *openStore[K, V], sc *scan) (err error) {
		if sc.prefix, err = o.rowOf(nil, prefix); err != nil {
			return err
		}
		sc.next = bytes.Clone(sc.prefix)
		return o.keys.CheckPrefixes()
	})
}

func (s *Store[K, V]) rows(scope Scope, bound func(*openStore[K, V], *scan) error) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		c, sc := scope.current(), &scan{prefix: operator.RowKey(nil, nil), next: operator.RowKey(nil, nil), batch: fewestAhead}
		var o *openStore[K, V]
		if !s.use(c, func(opened *openStore[K, V]) error {
			o = opened
			return bound(o, sc)
		}) {
			return
		}
		o.scans = append(o.scans, sc)
		defer func() { o.scans = slices.DeleteFunc(o.scans, func(other *scan) bool { return other == sc }) }()

		var key K
		var value V
		var more bool
		read := func() (err error) {
			key, value, more, err = o.next(sc)
			return err
		}
		for c.try(read) && more {
			if !yield(key, value) {
				return
			}
		}
	}
}

func (o *openStore[K, V]) next(sc *scan) (key K, value V, more bool, err error) {
	if len(sc.ahead) == 0 {
		if err := sc.readAhead(o.own.Store()); err != nil || len(sc.ahead) == 0 {
			return key, value, false, err
		}
	}
	r := sc.ahead[0]
	sc.ahead, sc.next = sc.ahead[1:], append(append(sc.next[:0], r.key...), 0)
	key, value, err = o.decodeRow(operator.RowID(r.key), r.value)
	return key, value, true, err
}

// A scan copies rows in batches, since the store cannot be used during one of its own.
type scan struct {
	prefix, next []byte
	last         []byte // nil for no bound
	ahead        []storedRow
	batch        int
}

type storedRow struct{ key, value []byte }

func (s *scan) readAhead(store *state.Store) error {
	size := 0
	err := store.ScanFrom(s.prefix, s.next, func(key, value []byte) error {
		if s.last != nil && bytes.Compare(key, s.last) > 0 {
			return state.ErrStopScan
		}
		s.ahead = append(s.ahead, storedRow{bytes.Clone(key), bytes.Clone(value)})
		size += len(key) + len(value)
		if len(s.ahead) == s.batch || size >= mostBytesAhead {
			return state.ErrStopScan
		}
		return nil
	})
	s.batch = min(2*s.batch, mostAhead)
	return err
}

// written forgets the rows that were read ahead, if a write falls among them.
func (s *scan) written(key []byte) {
	if len(s.ahead) > 0 && bytes.Compare(key, s.next) >= 0 && bytes.Compare(key, s.ahead[len(s.ahead)-1].key) <= 0 {
		s.ahead, s.batch = nil, fewestAhead
	}
}
