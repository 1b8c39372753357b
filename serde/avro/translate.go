package avro

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/weirstreams/weir/internal/avrowire"
)

// Avro's specification resolves a union's branch and an enum's symbol value by value, so
// a writer may have some that the reader lacks. twmb/avro refuses such a writer whole. Its
// records are therefore translated into the reader's encoding first.

// A translation turns values of one of the writer's types into those of one of the reader's.
type translation struct {
	// err says that no value can be translated. Within a recursive type it may be set
	// after others have come to use the translation.
	err error

	// apply takes a value that has passed its check.
	apply func(dst []byte, src *avrowire.Reader) ([]byte, error)
}

func (t *translation) run(dst []byte, src *avrowire.Reader) ([]byte, error) {
	if t.err != nil {
		return dst, t.err
	}
	return t.apply(dst, src)
}

// A translator holds the translations made so far, by writer's and reader's type.
type translator map[[2]*avrowire.Type]*translation

func (made translator) of(w, r *avrowire.Type) *translation {
	if t, ok := made[[2]*avrowire.Type{w, r}]; ok {
		return t
	}
	t := &translation{}
	made[[2]*avrowire.Type{w, r}] = t
	switch {
	case w.Kind == avrowire.Union:
		*t = made.fromUnion(w, r)
	case r.Kind == avrowire.Union:
		*t = made.intoUnion(w, r)
	case !matches(w, r) && !promotes(w, r):
		t.err = mismatch(w)
	case w.Kind == avrowire.Record:
		*t = made.record(w, r)
	case w.Item != nil:
		*t = made.collection(w, r)
	case w.Kind == avrowire.Enum:
		*t = translateEnum(w, r)
	case w.Logical == "decimal" && r.Logical == "decimal" && (w.Precision != r.Precision || w.Scale != r.Scale):
		t.err = fmt.Errorf("a decimal(%d,%d) is not the reader's decimal(%d,%d)", w.Precision, w.Scale, r.Precision, r.Scale)
	default:
		*t = translateScalar(w, r)
	}
	return t
}

func mismatch(w *avrowire.Type) error {
	return fmt.Errorf("the writer's %s has no counterpart", cmp.Or(w.Name, w.Kind.String()))
}

func matches(w, r *avrowire.Type) bool {
	return w.Kind == r.Kind && answersTo(r, w.Name) && (w.Kind != avrowire.Fixed || w.Size == r.Size)
}

func promotes(w, r *avrowire.Type) bool {
	switch w.Kind {
	case avrowire.Int:
		return r.Kind == avrowire.Long || r.Kind == avrowire.Float || r.Kind == avrowire.Double
	case avrowire.Long:
		return r.Kind == avrowire.Float || r.Kind == avrowire.Double
	case avrowire.Float:
		return r.Kind == avrowire.Double
	case avrowire.String, avrowire.Bytes:
		return r.Kind == avrowire.String || r.Kind == avrowire.Bytes
	default:
		return false
	}
}

func (made translator) fromUnion(w, r *avrowire.Type) translation {
	var branches []*translation
	for _, branch := range w.Branches {
		branches = append(branches, made.of(branch, r))
	}
	if len(branches) > 0 && !slices.ContainsFunc(branches, func(t *translation) bool { return t.err == nil }) {
		return translation{err: branches[len(branches)-1].err}
	}
	return translation{apply: func(dst []byte, src *avrowire.Reader) ([]byte, error) {
		return branches[src.Long()].run(dst, src)
	}}
}

// intoUnion prefers a branch of the same full name, then of the same type, then a wider one.
func (made translator) intoUnion(w, r *avrowire.Type) translation {
	sameName := func(w, r *avrowire.Type) bool { return matches(w, r) && w.Name == r.Name }
	for _, fits := range []func(w, r *avrowire.Type) bool{sameName, matches, promotes} {
		if i := slices.IndexFunc(r.Branches, func(branch *avrowire.Type) bool { return fits(w, branch) }); i >= 0 {
			branch := made.of(w, r.Branches[i])
			return translation{branch.err, func(dst []byte, src *avrowire.Reader) ([]byte, error) {
				return branch.run(binary.AppendVarint(dst, int64(i)), src)
			}}
		}
	}
	return translation{err: mismatch(w)}
}

func (made translator) collection(w, r *avrowire.Type) translation {
	item := made.of(w.Item, r.Item)
	return translation{item.err, func(dst []byte, src *avrowire.Reader) (_ []byte, err error) {
		var block avrowire.Block
		for src.NextBlock(&block) {
			dst = binary.AppendVarint(dst, block.Count) // without the block's size, which would no longer be true
			for range block.Count {
				if w.Kind == avrowire.Map {
					dst = append(dst, src.Skip(avrowire.MapKey)...)
				}
				if dst, err = item.run(dst, src); err != nil {
					return dst, err
				}
			}
		}
		return append(dst, 0), nil
	}}
}

func (made translator) record(w, r *avrowire.Type) translation {
	// places and fields go by the writer's fields, and defaults by the reader's.
	places, fields := slices.Repeat([]int{-1}, len(w.Fields)), make([]*translation, len(w.Fields))
	defaults := make([][]byte, len(r.Fields))
	for place, rf := range r.Fields {
		var err error
		if i := writersField(w, rf); i >= 0 && places[i] < 0 {
			places[i], fields[i] = place, made.of(w.Fields[i].Type, rf.Type)
			err = fields[i].err
		} else {
			defaults[place], err = encodeDefault(rf)
		}
		if err != nil {
			return translation{err: inField(rf, err)}
		}
	}
	return translation{apply: func(dst []byte, src *avrowire.Reader) (_ []byte, err error) {
		// The fields are translated in the writer's order, and then copied in the reader's.
		start, parts := len(dst), slices.Clone(defaults)
		for i, wf := range w.Fields {
			if fields[i] == nil {
				src.Skip(wf.Type)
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

func encodeDefault(f avrowire.Field) ([]byte, error) {
	if !f.HasDefault {
		return nil, errors.New("the writer lacks it, and it has no default")
	}
	encoded, err := f.DefaultBytes()
	if err != nil {
		return nil, errors.New(cause(err))
	}
	return encoded, nil
}

// writersField returns the index of the field that has the reader's name, or else an alias, or -1.
func writersField(w *avrowire.Type, rf avrowire.Field) int {
	for _, name := range append([]string{rf.Name}, rf.Aliases...) {
		if i := slices.IndexFunc(w.Fields, func(wf avrowire.Field) bool { return wf.Name == name }); i >= 0 {
			return i
		}
	}
	return -1
}

// A fieldError names the innermost field, so that its size does not grow with a record's depth.
type fieldError struct{ error }

func inField(f avrowire.Field, err error) error {
	if errors.As(err, new(fieldError)) {
		return err
	}
	return fieldError{fmt.Errorf("field %q: %w", f.Name, err)}
}

func translateEnum(w, r *avrowire.Type) translation {
	indexes := make([]int, len(w.Symbols))
	for i, symbol := range w.Symbols {
		indexes[i] = slices.Index(r.Symbols, symbol)
		if indexes[i] < 0 {
			indexes[i] = slices.Index(r.Symbols, r.EnumDefault)
		}
	}
	return translation{apply: func(dst []byte, src *avrowire.Reader) ([]byte, error) {
		i := src.Long()
		if indexes[i] < 0 {
			return dst, fmt.Errorf("the symbol %q has no counterpart, and enum %s has no default", w.Symbols[i], shortName(r.Name))
		}
		return binary.AppendVarint(dst, int64(indexes[i])), nil
	}}
}

func translateScalar(w, r *avrowire.Type) translation {
	return translation{apply: func(dst []byte, src *avrowire.Reader) ([]byte, error) {
		switch {
		case w.Kind == r.Kind || r.Kind != avrowire.Float && r.Kind != avrowire.Double:
			return append(dst, src.Skip(w)...), nil
		case w.Kind == avrowire.Float:
			return binary.LittleEndian.AppendUint64(dst, math.Float64bits(src.Float())), nil
		case r.Kind == avrowire.Float:
			return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(src.Long()))), nil
		}
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(float64(src.Long()))), nil
	}}
}
