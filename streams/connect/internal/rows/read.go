package rows

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"unicode/utf8"

	"github.com/weirstreams/weir/internal/avrowire"
)

const (
	// maxDepth is below avrowire.MaxDepth, because a record within itself becomes JSON, and each level copies the text of those below.
	maxDepth = 200

	// A null or an empty record takes no bytes, so only a budget keeps a few bytes from
	// claiming any amount of memory. It allows this many values for a byte, beyond maxNodes.
	valuesPerByte = 4

	// maxDecimal is more bytes than maxPrecision digits need.
	maxDecimal = 512

	// Values and short byte strings are cut from slabs of this length, to spare allocations.
	slab = 1024
)

// A reader decodes Avro's binary encoding into values.
type reader struct {
	avrowire.Reader
	budget int
	field  *Column // of the outermost record, in which the reader failed

	// top takes the fields of the outermost record, which the caller copies out.
	top *[]Value

	slab   []Value
	values []Value // what is left of slab
	bytes  []byte
}

func (r *reader) decode(t *Type, data []byte, top *[]Value) (v Value, err error) {
	r.Reader, r.budget, r.top, r.field = avrowire.NewReader(data), maxNodes+valuesPerByte*len(data), top, nil
	r.read(t, &v, 0)
	if r.field != nil {
		return v, fmt.Errorf("field %q: %w", r.field.Name, r.Err())
	}
	return v, r.End()
}

// allot returns n zero values, or none if they are over the budget.
func (r *reader) allot(n int64) []Value {
	if n > int64(r.budget) {
		r.Fail(errors.New("it claims more items than its size allows"))
		return nil
	}
	r.budget -= int(n)
	return r.cut(int(n))
}

func (r *reader) cut(n int) (values []Value) {
	if n > slab/4 {
		return make([]Value, n)
	}
	if n > len(r.values) {
		r.slab = make([]Value, slab)
		r.values = r.slab
	}
	values, r.values = r.values[:n:n], r.values[n:]
	return values
}

func (r *reader) read(t *Type, v *Value, depth int) {
	if depth > maxDepth {
		r.Fail(fmt.Errorf("it is nested more than %d deep", maxDepth))
		return
	}
	if t.wire == nil {
		r.branch(t, t.branches[0], v, depth)
		return
	}
	switch t.wire.Kind {
	case avrowire.Null:
		v.Null = true
	case avrowire.Boolean:
		v.Int = r.Bool()
	case avrowire.Int:
		v.Int = r.Int()
		r.checkTime(t, v.Int)
	case avrowire.Long:
		v.Int = r.Long()
		r.checkTime(t, v.Int)
	case avrowire.Float:
		v.Float = r.Float()
	case avrowire.Double:
		v.Float = r.Double()
	case avrowire.Bytes, avrowire.String:
		v.Bytes = r.checked(t, r.Bytes())
	case avrowire.Fixed:
		v.Bytes = r.checked(t, r.Fixed(t.wire.Size))
	case avrowire.Enum:
		if i, ok := r.Symbol(t.wire); ok {
			v.Bytes = t.symbols[i]
		}
	case avrowire.Array, avrowire.Map:
		v.Items = r.blocks(t, depth)
	case avrowire.Record:
		if depth == 0 {
			*r.top = append((*r.top)[:0], make([]Value, len(t.Fields))...)
			v.Items = *r.top
		} else {
			v.Items = r.allot(int64(len(t.Fields)))
		}
		for i := range v.Items {
			if i >= len(t.wire.Fields) {
				v.Items[i] = *t.Fields[i].Default
				continue
			}
			r.read(t.Fields[i].Type, &v.Items[i], depth+1)
			if r.Err() != nil {
				if depth == 0 {
					r.field = &t.Fields[i]
				}
				return
			}
		}
	case avrowire.Union:
		if i, ok := r.Branch(t.wire); ok {
			r.branch(t, t.branches[i], v, depth)
		}
	}
}

// branch reads a value of the type chosen, and gives it as one of t.
func (r *reader) branch(t, chosen *Type, v *Value, depth int) {
	r.read(chosen, v, depth)
	if t.Kind == JSON && chosen.Kind != JSON && !v.Null && r.Err() == nil {
		*v = Value{Bytes: chosen.AppendJSON(nil, v)}
	}
}

func (r *reader) checkTime(t *Type, ticks int64) {
	if t.Kind == Time && (ticks < 0 || ticks > 86400*t.ticks()) {
		r.Fail(fmt.Errorf("%d is out of range for its type, %v", ticks, t))
	}
}

// plainText is the type of a map's keys, and of a record's key that is not Avro.
var plainText = &Type{Kind: String, wire: avrowire.MapKey}

func (r *reader) blocks(t *Type, depth int) (items []Value) {
	var next avrowire.Block
	for r.NextBlock(&next) {
		count := next.Count
		if t.Kind == Map {
			count = 2 * min(count, math.MaxInt64/2)
		}
		block := r.allot(count)
		for i := 0; i < len(block) && r.Err() == nil; i++ {
			if t.Kind == Map && i%2 == 0 {
				r.read(plainText, &block[i], depth+1)
			} else {
				r.read(t.Item, &block[i], depth+1)
			}
		}
		if items == nil {
			items = block
		} else {
			items = append(items, block...)
		}
	}
	return items
}

// checked makes of the bytes on the wire what the kind promises.
func (r *reader) checked(t *Type, b []byte) []byte {
	switch {
	case (t.Kind == String || t.Kind == JSON) && !utf8.Valid(b):
		r.Fail(errors.New("a string is not UTF-8"))
	case t.Kind == JSON && !json.Valid(b):
		r.Fail(fmt.Errorf("a string of sqlType %s is not JSON", t.SQL))
	case t.Kind == Decimal && (len(b) == 0 || len(b) > maxDecimal):
		r.Fail(fmt.Errorf("a decimal has %d bytes", len(b)))
	case t.Kind == UUID && t.wire.Kind == avrowire.String:
		return r.uuid(b)
	}
	return b
}

func (r *reader) uuid(text []byte) (id []byte) {
	if len(r.bytes) < 16 {
		r.bytes = make([]byte, slab)
	}
	id, r.bytes = r.bytes[:0:16], r.bytes[16:]
	valid := len(text) == 36
	for i := 0; valid && i < len(text); i += 2 {
		if i == 8 || i == 13 || i == 18 || i == 23 {
			valid = text[i] == '-'
			i++
		}
		var err error
		id, err = hex.AppendDecode(id, text[i:i+2])
		valid = valid && err == nil
	}
	if !valid {
		r.Fail(errors.New("a string of logical type uuid is not one"))
	}
	return id
}
