package avrowire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

const (
	// MaxDepth is how many records, arrays and maps may enclose another.
	MaxDepth = 1000

	// Items and fields that take no bytes cost a producer nothing, and a decoder time and
	// memory. A value may have this many, and more in proportion to its size.
	emptyAllowance = 4096
	emptyPerByte   = 2
)

var (
	errTruncated = errors.New("the record is truncated")
	errBadNumber = errors.New("the record holds a malformed number")
	errBadBool   = errors.New("the record holds a boolean that is neither 0 nor 1")
	errBadInt    = errors.New("the record holds a number that is out of range for an int")
	errBadBlock  = errors.New("the record holds an array or map block of the wrong size")
	errTooDeep   = fmt.Errorf("the record is nested more than %d levels deep", MaxDepth)
	errTooEmpty  = errors.New("the record claims too many values that take no bytes")
)

// A Reader reads Avro's binary encoding. Its first error sticks, and every later read gives zero.
type Reader struct {
	src     []byte
	at      int
	empties int // how many more items and fields may take no bytes
	err     error
}

// NewReader returns a Reader at the start of src.
func NewReader(src []byte) Reader {
	return Reader{src: src, empties: emptyAllowance + emptyPerByte*len(src)}
}

// Err returns the first error.
func (r *Reader) Err() error { return r.err }

// Fail stops the reader, unless it has failed already.
func (r *Reader) Fail(err error) {
	if r.err == nil {
		r.err = err
	}
	r.at = len(r.src)
}

// End returns the first error, or one for bytes that are left.
func (r *Reader) End() error {
	if r.at < len(r.src) {
		return fmt.Errorf("the record has trailing bytes: %d after the value", len(r.src)-r.at)
	}
	return r.err
}

// Rest returns the bytes that are left.
func (r *Reader) Rest() []byte { return r.src[r.at:] }

// Long reads a long.
func (r *Reader) Long() int64 {
	if r.at < len(r.src) && r.src[r.at] < 0x80 { // most lengths and indexes take one byte
		b := int64(r.src[r.at])
		r.at++
		return b>>1 ^ -(b & 1)
	}
	n, size := binary.Varint(r.Rest()) // Go's varint is Avro's
	switch {
	case size == 0:
		r.Fail(errTruncated)
	case size < 0:
		r.Fail(errBadNumber)
	default:
		r.at += size
	}
	return n
}

// Int reads an int.
func (r *Reader) Int() int64 {
	n := r.Long()
	if n != int64(int32(n)) {
		r.Fail(errBadInt)
		return 0
	}
	return n
}

// Bool reads a boolean, as 0 or 1.
func (r *Reader) Bool() int64 {
	switch b := r.Fixed(1); {
	case len(b) == 0:
	case b[0] > 1:
		r.Fail(errBadBool)
	default:
		return int64(b[0])
	}
	return 0
}

// Float reads a float.
func (r *Reader) Float() float64 {
	if b := r.Fixed(4); len(b) == 4 {
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(b)))
	}
	return 0
}

// Double reads a double.
func (r *Reader) Double() float64 {
	if b := r.Fixed(8); len(b) == 8 {
		return math.Float64frombits(binary.LittleEndian.Uint64(b))
	}
	return 0
}

// Fixed reads n bytes. They are part of the input.
func (r *Reader) Fixed(n int) []byte {
	if n > len(r.src)-r.at {
		r.Fail(errTruncated)
		return nil
	}
	r.at += n
	return r.src[r.at-n : r.at : r.at]
}

// Bytes reads a string or bytes. They are part of the input.
func (r *Reader) Bytes() []byte {
	n := r.Long()
	if n < 0 {
		r.Fail(errBadNumber)
		return nil
	}
	return r.Fixed(int(min(n, math.MaxInt)))
}

// Symbol reads the index of one of an enum's symbols.
func (r *Reader) Symbol(t *Type) (int, bool) { return r.index("enum symbol", len(t.Symbols)) }

// Branch reads the index of one of a union's branches.
func (r *Reader) Branch(t *Type) (int, bool) { return r.index("union branch", len(t.Branches)) }

func (r *Reader) index(of string, choices int) (int, bool) {
	i := r.Long()
	if i < 0 || i >= int64(choices) {
		r.Fail(fmt.Errorf("the record names %s %d, and the schema has %d", of, i, choices))
	}
	return int(i), r.err == nil
}

// A Block is a run of an array's items or a map's entries. The zero Block comes before the first.
type Block struct {
	Count int64

	sized       bool
	start, size int64
}

// NextBlock moves on from a block whose items have been read. It reports false after the last.
func (r *Reader) NextBlock(b *Block) bool {
	// A decoder may jump by a block's size, so it must agree with the items.
	if b.sized && b.size != int64(r.at)-b.start {
		r.Fail(errBadBlock)
	}
	b.Count = r.Long()
	b.sized = b.Count < 0
	if b.Count == math.MinInt64 {
		r.Fail(errBadBlock)
	} else if b.sized {
		b.Count, b.size = -b.Count, r.Long()
		b.start = int64(r.at)
	}
	return b.Count > 0 && r.err == nil
}

// Skip reads a value of any type, and returns its bytes.
func (r *Reader) Skip(t *Type) []byte {
	start := r.at
	r.skip(t, 0)
	return r.src[start:r.at:r.at]
}

func (r *Reader) skip(t *Type, depth int) {
	switch t.Kind {
	case Null:
	case Boolean:
		r.Bool()
	case Int:
		r.Int()
	case Long:
		r.Long()
	case Float:
		r.Fixed(4)
	case Double:
		r.Fixed(8)
	case Bytes, String:
		r.Bytes()
	case Fixed:
		r.Fixed(t.Size)
	case Enum:
		r.Symbol(t)
	case Union:
		if i, ok := r.Branch(t); ok {
			r.skip(t.Branches[i], depth)
		}
	case Array, Map, Record:
		r.skipNested(t, depth)
	}
}

func (r *Reader) skipNested(t *Type, depth int) {
	if depth > MaxDepth {
		r.Fail(errTooDeep)
	}
	for i := 0; i < len(t.Fields) && r.err == nil; i++ {
		start := r.at
		r.skip(t.Fields[i].Type, depth+1)
		r.countIfEmpty(start)
	}
	var block Block
	for t.Item != nil && r.NextBlock(&block) {
		for i := int64(0); i < block.Count && r.err == nil; i++ {
			start := r.at
			if t.Kind == Map {
				r.Bytes()
			}
			r.skip(t.Item, depth+1)
			r.countIfEmpty(start)
		}
	}
}

func (r *Reader) countIfEmpty(start int) {
	if r.at == start {
		r.empties--
		if r.empties < 0 {
			r.Fail(errTooEmpty)
		}
	}
}
