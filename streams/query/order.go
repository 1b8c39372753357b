package query

import (
	"bytes"
	"encoding/binary"
	"reflect"
	"slices"
	"strings"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/plan"
)

// Bounds say which keys a scan is for. One that is nil is no bound.
type bounds struct {
	First  []byte `json:"first,omitzero"` // these three are ids
	Last   []byte `json:"last,omitzero"`
	After  []byte `json:"after,omitzero"`
	Prefix []byte `json:"prefix,omitzero"` // of the keys themselves
}

// An order is that of a table's keys. A store has them in the order of their bytes,
// which for most serdes is another, so a scan goes by ranks: bytes that sort as the
// decoded keys do.
//
// Where a store falls into a few runs that are each in order, a scan seeks in each.
// Avro strings of one length are such a run. Otherwise it has to look at every key.
type order struct {
	decode   func(id []byte) (reflect.Value, error)
	inner    reflect.Type // of the keys, or of those within their windows
	windowed bool         // an id ends in an operator.Span
	grouped  bool

	runs runs
}

type runs int

const (
	noRuns runs = iota
	plainText
	avroText // after its length
	integers // of one sign
)

func newOrder(spec plan.Table, decode func(id []byte) (reflect.Value, error)) order {
	o := order{decode: decode, inner: spec.KeyType, grouped: spec.Grouped}
	_, o.windowed = spec.Keys.(interface{ PlacedBy([]byte) []byte })
	if o.windowed {
		o.inner = spec.KeyType.Field(0).Type
		return o
	}
	switch e := spec.Encoding; {
	case e.Family == "plain bytes", e.Family == operator.SortedIDs:
		o.runs = plainText
	case e == plan.Encoding{Family: "Avro", Layout: "string"} && o.inner == reflect.TypeFor[string]():
		o.runs = avroText
	case strings.HasPrefix(e.Family, "Int"):
		o.runs = integers
	}
	return o
}

func isText(t reflect.Type) bool {
	return t.Kind() == reflect.String || t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8
}

func (o *order) checkPrefixes() error {
	if !isText(o.inner) {
		return refuse("its keys are of type %v, which has no prefixes; ask for a range", o.inner)
	}
	return nil
}

// rank ends in the id, which parts the keys that look alike to reflection.
func (o *order) rank(id []byte) ([]byte, error) {
	key, err := o.decode(id)
	if err != nil {
		return nil, err
	}
	return append(operator.AppendOrdered(make([]byte, 0, 2*len(id)+8), key), id...), nil
}

// windowsOf returns the id of the key within, if the bounds are two of its windows.
func (o *order) windowsOf(b bounds) []byte {
	first, _, err := operator.CutSpan(b.First)
	last, _, lastErr := operator.CutSpan(b.Last)
	if !o.windowed || err != nil || lastErr != nil || !bytes.Equal(first, last) {
		return nil
	}
	return first
}

// A span is bounds as ranks.
type span struct {
	low, high []byte // high is outside it, or nil
	seek      []byte // low as it stands in a run, or nil
}

func (o *order) span(b bounds) (s span, err error) {
	if b.Prefix != nil {
		s.low, s.seek = operator.OrderedPrefix(string(b.Prefix)), b.Prefix
		s.high = successor(s.low)
	}
	for _, bound := range []struct{ id, past []byte }{{b.First, nil}, {b.After, []byte{0}}} {
		if bound.id == nil {
			continue
		}
		low, err := o.rank(bound.id)
		if err != nil {
			return s, refusal{err}
		}
		low = append(low, bound.past...)
		if bytes.Compare(low, s.low) > 0 {
			s.low, s.seek = low, bound.id
			if o.runs == avroText {
				s.seek = afterLength(s.seek)
			}
		}
	}
	if b.Last != nil {
		high, err := o.rank(b.Last)
		if err != nil {
			return s, refusal{err}
		}
		high = append(high, 0)
		if s.high == nil || bytes.Compare(high, s.high) < 0 {
			s.high = high
		}
	}
	return s, nil
}

// run returns where to begin in the run of a store's key, and where that ends.
func (o *order) run(key, seek []byte) (from, end []byte) {
	const signBit = 0x80
	rest := operator.RowID(key)
	if o.grouped {
		rest = afterLength(rest)
	}
	if o.runs == avroText {
		rest = afterLength(rest)
	}
	header := key[:len(key)-len(rest)]
	from, end = slices.Concat(header, seek), successor(header)
	if o.runs != integers || len(rest) == 0 {
		return from, end
	}
	negative := rest[0] >= signBit
	if !negative {
		end = slices.Concat(header, []byte{signBit})
	}
	switch {
	case len(seek) == 0 || negative == (seek[0] >= signBit):
		return from, end
	case negative:
		return end, end
	}
	return bytes.Clone(header), end
}

func afterLength(b []byte) []byte {
	_, n := binary.Uvarint(b)
	return b[max(n, 0):]
}

// successor returns the least bytes above all that start with prefix, or nil.
func successor(prefix []byte) []byte {
	for i, c := range slices.Backward(prefix) {
		if c != 0xff {
			return append(slices.Clone(prefix[:i]), c+1)
		}
	}
	return nil
}
