package rows

import (
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"unicode/utf8"
)

const (
	maxDepth = 200

	// A null or an empty record takes no bytes, so only a budget keeps a few bytes from
	// claiming any amount of memory. It allows this many values for a byte, beyond maxNodes.
	valuesPerByte = 4

	// maxDecimal is more bytes than maxPrecision digits need.
	maxDecimal = 512

	// Values and short byte strings are cut from slabs of this length, to spare allocations.
	slab = 1024
)

var errShort = errors.New("it ends too early")

// A reader decodes Avro's binary encoding. Its first error sticks, and empties the input.
type reader struct {
	data   []byte
	budget int
	err    error

	// top takes the fields of the outermost record, which the caller copies out.
	top *[]Value

	slab   []Value
	values []Value // what is left of slab
	bytes  []byte
}

func (r *reader) decode(t *Type, data []byte, top *[]Value) (v Value, err error) {
	r.data, r.budget, r.top, r.err = data, maxNodes+valuesPerByte*len(data), top, nil
	r.read(t, &v, 0)
	if r.err == nil && len(r.data) > 0 {
		r.fail(fmt.Errorf("%d bytes are left over", len(r.data)))
	}
	return v, r.err
}

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
	r.data = nil
}

func (r *reader) long() int64 {
	n, size := binary.Varint(r.data)
	switch {
	case size == 0:
		r.fail(errShort)
	case size < 0:
		r.fail(errors.New("a number has more than 64 bits"))
	default:
		r.data = r.data[size:]
	}
	return n
}

func (r *reader) take(n int64) (taken []byte) {
	if n < 0 || n > int64(len(r.data)) {
		r.fail(errShort)
		return nil
	}
	taken, r.data = r.data[:n:n], r.data[n:]
	return taken
}

// index reads which of n choices was made.
func (r *reader) index(n int, of string) (int, bool) {
	i := r.long()
	if i < 0 || i >= int64(n) {
		r.fail(fmt.Errorf("%s has %d choices, and number %d is chosen", of, n, i))
	}
	return int(i), r.err == nil
}

// allot returns n zero values, or none if they are over the budget.
func (r *reader) allot(n int64) []Value {
	if n < 0 || n > int64(r.budget) {
		r.fail(errors.New("it claims more items than its size allows"))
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
		r.fail(fmt.Errorf("it is nested more than %d deep", maxDepth))
		return
	}
	switch t.wire {
	case wireNull:
		v.Null = true
	case wireBool:
		if b := r.take(1); len(b) == 1 {
			v.Int = int64(b[0])
			if v.Int > 1 {
				r.fail(fmt.Errorf("a boolean is %d", v.Int))
			}
		}
	case wireInt, wireLong:
		v.Int = r.long()
		if t.wire == wireInt && v.Int != int64(int32(v.Int)) || t.Kind == Time && (v.Int < 0 || v.Int > 86400*t.ticks()) {
			r.fail(fmt.Errorf("%d is out of range for its type, %v", v.Int, t))
		}
	case wireFloat:
		if b := r.take(4); len(b) == 4 {
			v.Float = float64(math.Float32frombits(binary.LittleEndian.Uint32(b)))
		}
	case wireDouble:
		if b := r.take(8); len(b) == 8 {
			v.Float = math.Float64frombits(binary.LittleEndian.Uint64(b))
		}
	case wireBytes:
		v.Bytes = r.checked(t, r.take(r.long()))
	case wireFixed:
		v.Bytes = r.checked(t, r.take(int64(t.size)))
	case wireEnum:
		if i, ok := r.index(len(t.symbols), "an enum"); ok {
			v.Bytes = t.symbols[i]
		}
	case wireBlocks:
		v.Items = r.blocks(t, depth)
	case wireRecord:
		if depth == 0 {
			*r.top = append((*r.top)[:0], make([]Value, len(t.Fields))...)
			v.Items = *r.top
		} else {
			v.Items = r.allot(int64(len(t.Fields)))
		}
		for i := range v.Items {
			r.read(t.Fields[i].Type, &v.Items[i], depth+1)
			if r.err != nil {
				if depth == 0 {
					r.err = fmt.Errorf("field %q: %w", t.Fields[i].Name, r.err)
				}
				return
			}
		}
	case wireUnion:
		if i, ok := r.index(len(t.branches), "a union"); ok {
			r.branch(t, t.branches[i], v, depth)
		}
	case wireRecursion:
		r.branch(t, t.branches[0], v, depth)
	}
}

// branch reads a value of the type chosen, and gives it as one of t.
func (r *reader) branch(t, chosen *Type, v *Value, depth int) {
	r.read(chosen, v, depth)
	if t.Kind == JSON && chosen.Kind != JSON && !v.Null && r.err == nil {
		*v = Value{Bytes: chosen.AppendJSON(nil, v)}
	}
}

var mapKey = new(primitives["string"])

func (r *reader) blocks(t *Type, depth int) (items []Value) {
	for r.err == nil {
		count := r.long()
		if count < 0 {
			count = -count
			r.long() // the block's size, for those who skip it
		}
		if count == 0 {
			break
		}
		if t.Kind == Map && count > 0 {
			count = 2 * min(count, math.MaxInt64/2)
		}
		block := r.allot(count)
		for i := 0; i < len(block) && r.err == nil; i++ {
			if t.Kind == Map && i%2 == 0 {
				r.read(mapKey, &block[i], depth+1)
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
		r.fail(errors.New("a string is not UTF-8"))
	case t.Kind == JSON && !json.Valid(b):
		r.fail(fmt.Errorf("a string of sqlType %s is not JSON", t.SQL))
	case t.Kind == Decimal && (len(b) == 0 || len(b) > maxDecimal):
		r.fail(fmt.Errorf("a decimal has %d bytes", len(b)))
	case t.Kind == UUID && t.wire == wireBytes:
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
		r.fail(errors.New("a string of logical type uuid is not one"))
	}
	return id
}
