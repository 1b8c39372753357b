package table

import (
	"bytes"
	"reflect"
	"slices"

	"github.com/weirstreams/weir/internal/operator"
)

// A Ranking keeps lists sorted and no longer than N.
type Ranking[V any] struct {
	N       int
	Compare func(a, b V) int
}

// Place returns the index that a value would have in a list, which is N if it is too low.
func (r Ranking[V]) Place(lists *operator.Codec[[]V], list []V, value V) (int, error) {
	low, high := 0, len(list)
	// The last is tried first, as most values lose to it.
	for probe := high - 1; low < high; probe = (low + high) / 2 {
		ahead, err := r.isAhead(lists, value, list[probe])
		switch {
		case err != nil:
			return 0, err
		case ahead:
			high = probe
		default:
			low = probe + 1
		}
	}
	return low, nil
}

func (r Ranking[V]) isAhead(lists *operator.Codec[[]V], a, b V) (bool, error) {
	if order := r.Compare(a, b); order != 0 {
		return order > 0, nil
	}
	if order := bytes.Compare(ordered(a), ordered(b)); order != 0 {
		return order < 0, nil
	}
	// They may yet differ, in fields that are not exported.
	first, err := lists.Append(nil, []V{a})
	if err != nil {
		return false, err
	}
	second, err := lists.Encode([]V{b})
	return bytes.Compare(first, second) < 0, err
}

// Insert puts a value at the index that Place gave.
func (r Ranking[V]) Insert(list []V, at int, value V) []V {
	return slices.Insert(list[:min(len(list), r.N-1)], at, value)
}

// Merge adds one ranked list to another.
func (r Ranking[V]) Merge(lists *operator.Codec[[]V], into, others []V) ([]V, error) {
	for _, value := range others {
		at, err := r.Place(lists, into, value)
		if at == r.N || err != nil {
			return into, err // the rest are lower still
		}
		into = r.Insert(into, at, value)
	}
	return into, nil
}

func ordered[V any](value V) []byte {
	return operator.AppendOrdered(nil, reflect.ValueOf(&value).Elem())
}
