package avro

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
)

// Avro's specification resolves a union's branch and an enum's symbol value by value, so
// a writer may have some that the reader lacks. twmb/avro refuses such a writer whole. Its
// records are therefore translated into the reader's encoding first.

// A translation turns values of one of the writer's types into those of one of the reader's.
type translation struct {
	// err says that no value can be translated. Within a recursive type it may be set
	// after others have come to use the translation.
	err error

	// apply takes a value that has been scanned, and so is whole.
	apply func(dst []byte, src *scanner) ([]byte, error)
}

func (t *translation) run(dst []byte, src *scanner) ([]byte, error) {
	if t.err != nil {
		return dst, t.err
	}
	return t.apply(dst, src)
}

// A translator holds the translations made so far, by writer's and reader's type.
type translator map[[2]*node]*translation

func (made translator) of(w, r *node) *translation {
	if t, ok := made[[2]*node{w, r}]; ok {
		return t
	}
	t := &translation{}
	made[[2]*node{w, r}] = t
	switch {
	case w.kind == kindUnion:
		*t = made.fromUnion(w, r)
	case r.kind == kindUnion:
		*t = made.intoUnion(w, r)
	case !matches(w, r) && !promotes(w, r):
		t.err = mismatch(w)
	case w.kind == kindRecord:
		*t = made.record(w, r)
	case w.item != nil:
		*t = made.collection(w, r)
	case w.kind == kindEnum:
		*t = translateEnum(w, r)
	case w.logical == "decimal" && r.logical == "decimal" && (w.precision != r.precision || w.scale != r.scale):
		t.err = fmt.Errorf("a decimal(%d,%d) is not the reader's decimal(%d,%d)", w.precision, w.scale, r.precision, r.scale)
	default:
		*t = translateScalar(w, r)
	}
	return t
}

func mismatch(w *node) error {
	return fmt.Errorf("the writer's %s has no counterpart", w.describe())
}

func matches(w, r *node) bool {
	return w.kind == r.kind && (w.names == nil || slices.Contains(r.names, w.names[0])) && (w.kind != kindFixed || w.size == r.size)
}

func promotes(w, r *node) bool {
	switch w.kind {
	case kindInt:
		return r.kind == kindLong || r.kind == kindFloat || r.kind == kindDouble
	case kindLong:
		return r.kind == kindFloat || r.kind == kindDouble
	case kindFloat:
		return r.kind == kindDouble
	case kindString, kindBytes:
		return r.kind == kindString || r.kind == kindBytes
	default:
		return false
	}
}

func (made translator) fromUnion(w, r *node) translation {
	var branches []*translation
	for _, branch := range w.branches {
		branches = append(branches, made.of(branch, r))
	}
	if len(branches) > 0 && !slices.ContainsFunc(branches, func(t *translation) bool { return t.err == nil }) {
		return translation{err: branches[len(branches)-1].err}
	}
	return translation{apply: func(dst []byte, src *scanner) ([]byte, error) {
		i, _ := src.long()
		return branches[i].run(dst, src)
	}}
}

// intoUnion prefers a branch of the same full name, then of the same type, then a wider one.
func (made translator) intoUnion(w, r *node) translation {
	sameName := func(w, r *node) bool { return matches(w, r) && w.fullName == r.fullName }
	for _, fits := range []func(w, r *node) bool{sameName, matches, promotes} {
		if i := slices.IndexFunc(r.branches, func(branch *node) bool { return fits(w, branch) }); i >= 0 {
			branch := made.of(w, r.branches[i])
			return translation{branch.err, func(dst []byte, src *scanner) ([]byte, error) {
				return branch.run(binary.AppendVarint(dst, int64(i)), src)
			}}
		}
	}
	return translation{err: mismatch(w)}
}

func (made translator) collection(w, r *node) translation {
	item := made.of(w.item, r.item)
	return translation{item.err, func(dst []byte, src *scanner) (_ []byte, err error) {
		for {
			count, _ := src.long()
			if count < 0 {
				count = -count
				_, _ = src.long() // the block's size, which would no longer be true
			}
			dst = binary.AppendVarint(dst, count)
			if count == 0 {
				return dst, nil
			}
			for range count {
				if w.kind == kindMap {
					dst = append(dst, src.cut(&node{kind: kindString})...)
				}
				if dst, err = item.run(dst, src); err != nil {
					return dst, err
				}
			}
		}
	}}
}

func (made translator) record(w, r *node) translation {
	// places and fields go by the writer's fields, and defaults by the reader's.
	places, fields := slices.Repeat([]int{-1}, len(w.fields)), make([]*translation, len(w.fields))
	defaults := make([][]byte, len(r.fields))
	for place, rf := range r.fields {
		var err error
		if i := writersField(w, rf); i >= 0 && places[i] < 0 {
			places[i], fields[i] = place, made.of(w.fields[i].node, rf.node)
			err = fields[i].err
		} else {
			defaults[place], err = rf.encodeDefault()
		}
		if err != nil {
			return translation{err: inField(rf, err)}
		}
	}
	return translation{apply: func(dst []byte, src *scanner) (_ []byte, err error) {
		// The fields are translated in the writer's order, and then copied in the reader's.
		start, parts := len(dst), slices.Clone(defaults)
		for i, wf := range w.fields {
			if fields[i] == nil {
				src.cut(wf.node)
				continue
			}
			from := len(dst)
			if dst, err = fields[i].run(dst, src); err != nil {
				return dst, inField(wf, err)
			}
			parts[places[i]] = dst[from:]
		}
		end := len(dst)
		for _, part := range parts {
			dst = append(dst, part...)
		}
		return slices.Delete(dst, start, end), nil
	}}
}

// writersField returns the index of the field that has the reader's name, or else an alias, or -1.
func writersField(w *node, rf field) int {
	for _, name := range rf.names {
		if i := slices.IndexFunc(w.fields, func(wf field) bool { return wf.names[0] == name }); i >= 0 {
			return i
		}
	}
	return -1
}

// A fieldError names the innermost field, so that its size does not grow with a record's depth.
type fieldError struct{ error }

func inField(f field, err error) error {
	if errors.As(err, new(fieldError)) {
		return err
	}
	return fieldError{fmt.Errorf("field %q: %w", f.names[0], err)}
}

func translateEnum(w, r *node) translation {
	indexes := make([]int, len(w.symbols))
	for i, symbol := range w.symbols {
		indexes[i] = slices.Index(r.symbols, symbol)
		if indexes[i] < 0 {
			indexes[i] = slices.Index(r.symbols, r.fallback)
		}
	}
	return translation{apply: func(dst []byte, src *scanner) ([]byte, error) {
		i, _ := src.long()
		if indexes[i] < 0 {
			return dst, fmt.Errorf("the symbol %q has no counterpart, and enum %s has no default", w.symbols[i], r.names[0])
		}
		return binary.AppendVarint(dst, int64(indexes[i])), nil
	}}
}

func translateScalar(w, r *node) translation {
	return translation{apply: func(dst []byte, src *scanner) ([]byte, error) {
		switch {
		case w.kind == r.kind || r.kind != kindFloat && r.kind != kindDouble:
			return append(dst, src.cut(w)...), nil
		case w.kind == kindFloat:
			narrow := math.Float32frombits(binary.LittleEndian.Uint32(src.cut(w)))
			return binary.LittleEndian.AppendUint64(dst, math.Float64bits(float64(narrow))), nil
		}
		n, _ := src.long()
		if r.kind == kindFloat {
			return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(n))), nil
		}
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(float64(n))), nil
	}}
}
