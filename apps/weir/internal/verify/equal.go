package verify

import (
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/weirstreams/weir/apps/weir/internal/avroconv"
	"github.com/weirstreams/weir/apps/weir/internal/scalar"
	"github.com/weirstreams/weir/internal/avrowire"
)

// A difference is the first place where two values disagree. A side is nil if it is absent.
type difference struct {
	path      string
	want, got *value
}

func (d *difference) under(step string) *difference {
	if d != nil {
		d.path = step + d.path
	}
	return d
}

func (d *difference) String() string {
	where := "the value"
	if d.path != "" {
		where = strings.TrimPrefix(d.path, ".")
	}
	return fmt.Sprintf("%s is %v, and should be %v", where, d.got, d.want)
}

// equality compares values that may have been written under different schemas.
type equality struct {
	defaults map[*avrowire.Field]*value // nil for one that cannot be encoded
	leftOut  nameSet                    // fields of inner records that the output's schema lacks
	retyped  bool
}

func (e *equality) differ(want, got *value) *difference {
	switch {
	case want.form != got.form, want.form == list && len(want.parts) != len(got.parts), want.form == single && !e.sameSingle(want, got):
		return &difference{"", want, got}
	case want.form == object:
		return e.differObjects(want, got)
	}
	for i := range want.parts {
		if d := e.differ(&want.parts[i], &got.parts[i]); d != nil {
			return d.under("[" + strconv.Itoa(i) + "]")
		}
	}
	return nil
}

// differRetyped is for a value of an earlier type, which the output may have in the new one: 7 as "7".
func (e *equality) differRetyped(want, got *value) *difference {
	e.retyped = true
	defer func() { e.retyped = false }()
	return e.differ(want, got)
}

func (e *equality) sameSingle(want, got *value) bool {
	if !e.retyped || want.avro == nil || got.avro == nil {
		return sameScalar(want, got)
	}
	return sameScalar(want, got) || avroconv.Alike(avroconv.Operand(want.avro, want.bytes), got.Value)
}

func (e *equality) differObjects(want, got *value) *difference {
	for i := range want.parts {
		w := &want.parts[i]
		switch g := got.counterpart(w); {
		case g != nil:
			if d := e.differ(w, g); d != nil {
				return d.under("." + w.name)
			}
		case e.blank(w, w.field):
		case got.is(avrowire.Record):
			e.leftOut.add(want.name + "." + w.name)
		default:
			return &difference{"." + w.name, w, nil}
		}
	}
	for i := range got.parts {
		if g := &got.parts[i]; want.counterpart(g) == nil && !e.blank(g, g.field) {
			return &difference{"." + g.name, nil, g}
		}
	}
	return nil
}

// blank reports whether a member says no more than its absence would.
func (e *equality) blank(v *value, f *avrowire.Field) bool {
	if v.Kind == scalar.Null || f == nil || !f.HasDefault {
		return v.Kind == scalar.Null
	}
	fallback, known := e.defaults[f]
	if !known {
		if encoded, err := f.DefaultBytes(); err == nil {
			decoded, _ := decodeAvro(f.Type, encoded)
			fallback = &decoded
		}
		if e.defaults == nil {
			e.defaults = map[*avrowire.Field]*value{}
		}
		e.defaults[f] = fallback
	}
	return fallback != nil && e.differ(fallback, v) == nil
}

func sameScalar(want, got *value) bool {
	a, b := want.Value, got.Value
	if a == b {
		return true
	}
	switch {
	case want.logical() != got.logical() && same(want.plain(), got.plain()):
		return true // one schema says what the number or the bytes mean, and the other does not
	case want.is(avrowire.Float) && got.is(avrowire.Double):
		wide := float64(math.Float32frombits(binary.LittleEndian.Uint32(want.bytes)))
		return math.Float64bits(wide) == binary.LittleEndian.Uint64(got.bytes)
	case want.is(avrowire.String) && got.avro == nil:
		a.Text = string([]rune(a.Text)) // JSON cannot hold bytes that are not UTF-8
	}
	return same(a, b)
}

func same(a, b scalar.Value) bool {
	order, _ := scalar.Compare(a, b) // values of kinds that cannot be compared are never level
	return order == 0
}
