package record

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weirstreams/weir/apps/weir/internal/scalar"
	"github.com/weirstreams/weir/serde"
)

// ErrUnordered is wrapped by the error about a key of several fields where none was expected.
// A running join must then choose their order, with Ordering.Thorough, before it goes on.
var ErrUnordered = errors.New("it has several fields, whose order has yet to be chosen")

// An order says where each field of a key, or of a foreign key that is a record, goes among
// the parts of a scalar.Key. Its zero value leaves them as they were written.
type order struct {
	names    []string
	required bool // the parts are stored, so several may not go as they were written
	matched  bool // they are matched with others by their places, so none may be guessed
}

// appendParts adds the values that a field gives to a key.
func (o *order) appendParts(parts []scalar.Value, f field) ([]scalar.Value, error) {
	if v := f.scalar(); v.Kind != scalar.Nested {
		return append(parts, v), nil
	}
	var own []scalar.Value
	inOrder := true
	err := f.leaves("", func(path []byte, leaf field) {
		inOrder = inOrder && len(own) < len(o.names) && o.names[len(own)] == string(path)
		own = append(own, leaf.scalar())
	})
	switch {
	case err != nil || inOrder || len(own) < 2 || slices.ContainsFunc(own, isNested):
	case o.names != nil:
		own, err = o.arrange(f, own)
	case o.required:
		err = fmt.Errorf("%w: %w", serde.ErrMisconfigured, ErrUnordered)
	}
	return append(parts, own...), err
}

func isNested(v scalar.Value) bool { return v.Kind == scalar.Nested }

func (o *order) arrange(f field, written []scalar.Value) ([]scalar.Value, error) {
	l := layoutOf(f)
	places, unknown := l.places(o.names)
	if unknown > 1 && o.matched && !l.avro && len(written) == len(o.names) {
		return nil, fmt.Errorf("it has the fields %q where others have %q, so which is which cannot be told; have its producer keep the names", l.names, o.names)
	}
	return pick(written, places), nil
}

func pick[T any](from []T, places []int) []T {
	picked := make([]T, len(places))
	for i, place := range places {
		picked[i] = from[place]
	}
	return picked
}

// A layout is the paths of a key's parts, as it was written.
type layout struct {
	names []string
	avro  bool // a schema keeps them in their order
}

// layoutOf has no names for what cannot be a key.
func layoutOf(f field) layout {
	l, flat := layout{avro: f.avro != nil}, true
	err := f.leaves("", func(path []byte, leaf field) {
		l.names, flat = append(l.names, string(path)), flat && !isNested(leaf.scalar())
	})
	if err != nil || !flat {
		l.names = nil
	}
	return l
}

// places returns, for each part in the wanted order, where it is in the layout. Those with other
// names fill the places of the names that are missing, so a field may be renamed, or else come last.
func (l layout) places(wanted []string) (places []int, unknown int) {
	taken := make([]bool, len(l.names))
	for _, name := range wanted {
		at := slices.Index(l.names, name)
		if at >= 0 && taken[at] {
			at = -1
		} else if at >= 0 {
			taken[at] = true
		}
		if at >= 0 || len(l.names) == len(wanted) {
			places = append(places, at)
		}
	}
	var others []int
	for at := range l.names {
		if !taken[at] {
			others = append(others, at)
		}
	}
	if !l.avro {
		slices.SortStableFunc(others, func(a, b int) int { return strings.Compare(l.names[a], l.names[b]) })
	}
	unknown = len(others)
	for i := range places {
		if places[i] < 0 {
			places[i], others = others[0], others[1:]
		}
	}
	return append(places, others...), unknown
}

// follows reports whether the wanted order leaves the parts where they were written.
func (l layout) follows(wanted []string) bool {
	places, _ := l.places(wanted)
	return slices.IsSorted(places)
}

// InOrder returns the shape for keys whose parts are in the order of some names. It writes the same bytes.
func (k *KeyShape) InOrder(names []string) *KeyShape {
	if len(names) != len(k.Names) {
		return k
	}
	places, _ := layout{names: k.Names, avro: true}.places(names) // a shape never varies, as if it had a schema
	return &KeyShape{Names: pick(k.Names, places), Schema: k.Schema, append: func(dst []byte, parts []scalar.Value) ([]byte, error) {
		written := make([]scalar.Value, len(parts))
		for i, place := range places {
			written[place] = parts[i]
		}
		return k.append(dst, written)
	}}
}

// Blank returns a key of the shape that holds nobody's data. It is empty if the shape is Avro's.
func (k *KeyShape) Blank() string {
	if k.Schema != nil {
		return ""
	}
	blank, _ := k.append(nil, slices.Repeat([]scalar.Value{{Kind: scalar.Number, Text: "0"}}, len(k.Names))) // JSON takes any
	return string(blank)
}

// ShapeOf returns the shape of a key of the topic.
func (t *Topic) ShapeOf(key []byte) (*KeyShape, error) {
	return t.keySchemas.shapeOf(key, t.source.KeyFormat)
}

// KeyedLike has an output's keys read as those of the join's parents are.
func (t *Topic) KeyedLike(parent *Topic) {
	if t.Keys != nil && parent.Keys != nil && len(t.Keys.Names) > 1 {
		t.Keys = t.Keys.InOrder(parent.Keys.Names)
		t.keyOrder = order{names: t.Keys.Names}
	}
}
