package jsonavro

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"

	"github.com/weirstreams/weir/apps/weir/internal/avroconv"
	"github.com/weirstreams/weir/apps/weir/internal/jsonline"
	"github.com/weirstreams/weir/internal/avrowire"
	"github.com/weirstreams/weir/internal/suggest"
)

// An Encoder writes values. Its zero value is ready, and is for one goroutine.
type Encoder struct {
	defaults map[*avrowire.Field][]byte

	// Without this, nested unions of records would be tried exponentially often.
	chosen map[choice]outcome
}

type choice struct {
	union *avrowire.Type
	value *jsonline.Value
}

type outcome struct {
	encoded []byte
	err     error
}

// Append adds a value's encoding to dst. It drops nothing, and rounds only to a float or a double.
func (e *Encoder) Append(dst []byte, t *avrowire.Type, v *jsonline.Value) ([]byte, error) {
	clear(e.chosen)
	return e.append(dst, t, v)
}

func (e *Encoder) append(dst []byte, t *avrowire.Type, v *jsonline.Value) (_ []byte, err error) {
	switch {
	case t.Kind == avrowire.Union:
		return e.union(dst, t, v)
	case !takes(t, v):
		return nil, wrongKind(t, v)
	case t.Kind == avrowire.Record:
		return e.record(dst, t, v)
	case t.Kind == avrowire.Array, t.Kind == avrowire.Map:
		return e.items(dst, t, v)
	}
	if dst, err = avroconv.AppendScalar(dst, t, v.Scalar()); err != nil {
		return nil, fmt.Errorf("%.60s does not fit; give %s", v.Raw, wanted(t, v))
	}
	return dst, nil
}

// takes reports whether a value is of the JSON type in which t is written.
func takes(t *avrowire.Type, v *jsonline.Value) bool {
	switch t.Kind {
	case avrowire.Null:
		return v.Kind == jsonline.Null
	case avrowire.Boolean:
		return v.Kind == jsonline.Bool
	case avrowire.Int, avrowire.Long:
		if t.Logical != "" && v.Kind == jsonline.String {
			_, err := v.Scalar().Rat() // "2024" is no date, and no number either
			return err != nil
		}
		return v.Kind == jsonline.Number
	case avrowire.Float, avrowire.Double:
		return v.Kind == jsonline.Number || v.Kind == jsonline.String && slices.Contains([]string{"NaN", "+Inf", "-Inf"}, v.Text)
	case avrowire.Array:
		return v.Kind == jsonline.Array
	case avrowire.Record, avrowire.Map:
		return v.Kind == jsonline.Object
	default:
		if t.Logical == "decimal" {
			return v.Kind == jsonline.Number
		}
		return v.Kind == jsonline.String
	}
}

func (e *Encoder) union(dst []byte, t *avrowire.Type, v *jsonline.Value) ([]byte, error) {
	var fitting []int
	for i, branch := range t.Branches {
		if takes(branch, v) {
			fitting = append(fitting, i)
		}
	}
	switch len(fitting) {
	case 0:
		return nil, wrongKind(t, v)
	case 1:
		return e.append(binary.AppendVarint(dst, int64(fitting[0])), t.Branches[fitting[0]], v)
	}
	result, ok := e.chosen[choice{t, v}]
	if !ok {
		result = e.choose(t, fitting, v)
		if e.chosen == nil {
			e.chosen = map[choice]outcome{}
		}
		e.chosen[choice{t, v}] = result
	}
	return append(dst, result.encoded...), result.err
}

// choose takes the first branch that holds a value, with those that may round it last.
func (e *Encoder) choose(t *avrowire.Type, fitting []int, v *jsonline.Value) (failed outcome) {
	rounding := func(i int) int {
		return slices.Index([]avrowire.Kind{avrowire.Double, avrowire.Float}, t.Branches[i].Kind)
	}
	slices.SortStableFunc(fitting, func(a, b int) int { return cmp.Compare(rounding(a), rounding(b)) })
	for _, i := range fitting {
		encoded, err := e.append(binary.AppendVarint(nil, int64(i)), t.Branches[i], v)
		if err == nil {
			return outcome{encoded: encoded}
		}
		failed.err = cmp.Or(failed.err, err)
	}
	return failed
}

func (e *Encoder) record(dst []byte, t *avrowire.Type, v *jsonline.Value) (_ []byte, err error) {
	given := make([]*jsonline.Value, len(t.Fields))
	for _, member := range v.Items {
		switch i := t.Index(member.Name); {
		case i < 0:
			return nil, fmt.Errorf("the schema has no field %.60q (a new one needs --schema); %s", member.Name, suggest.Fix(member.Name, t.FieldNames()))
		case given[i] != nil:
			return nil, fmt.Errorf("%q and %q are names of one field; remove one", given[i].Name, member.Name)
		default:
			given[i] = member
		}
	}
	for i, member := range given {
		f := &t.Fields[i]
		if member == nil {
			dst, err = e.appendDefault(dst, f)
		} else {
			dst, err = e.append(dst, f.Type, member)
		}
		if err != nil {
			return nil, within(f.Name, err)
		}
	}
	return dst, nil
}

func (e *Encoder) appendDefault(dst []byte, f *avrowire.Field) (_ []byte, err error) {
	encoded, ok := e.defaults[f]
	if !ok {
		if !f.HasDefault {
			return nil, fmt.Errorf("it is missing, and has no default; give a value of type %v", f.Type)
		}
		if encoded, err = f.DefaultBytes(); err != nil {
			return nil, fmt.Errorf("it is missing, and its default cannot be used: %w; give a value", err)
		}
		if e.defaults == nil {
			e.defaults = map[*avrowire.Field][]byte{}
		}
		e.defaults[f] = encoded
	}
	return append(dst, encoded...), nil
}

func (e *Encoder) items(dst []byte, t *avrowire.Type, v *jsonline.Value) (_ []byte, err error) {
	if len(v.Items) > 0 {
		dst = binary.AppendVarint(dst, int64(len(v.Items)))
	}
	for i, item := range v.Items {
		if t.Kind == avrowire.Map {
			dst = append(binary.AppendVarint(dst, int64(len(item.Name))), item.Name...)
		}
		if dst, err = e.append(dst, t.Item, item); err != nil {
			return nil, within(cmp.Or(item.Name, "["+strconv.Itoa(i)+"]"), err)
		}
	}
	return append(dst, 0), nil
}
