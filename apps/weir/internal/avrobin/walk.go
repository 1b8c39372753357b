package avrobin

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

const (
	// MaxDepth is how deep the values of a recursive type may nest.
	MaxDepth = 1000

	// Items and fields that take no bytes cost a producer nothing, so a value may have only
	// this many more of them than it has bytes.
	mostEmptyItems = 4096
)

var (
	errTruncated = errors.New("it is truncated")
	errMalformed = errors.New("it holds a malformed number")
	errTooEmpty  = errors.New("it claims too many values that take no bytes")
	errTooDeep   = fmt.Errorf("it is nested more than %d levels deep", MaxDepth)
)

// Check returns an error unless src is exactly one value of the type. Every other
// function of this package that reads bytes takes only those that have passed.
func (t *Type) Check(src []byte) error {
	empties := len(src) + mostEmptyItems
	rest, err := t.skip(src, 0, &empties)
	if err == nil && len(rest) > 0 {
		err = fmt.Errorf("it has %d bytes after the value", len(rest))
	}
	return err
}

// Cut splits the value that src starts with from what follows.
func (t *Type) Cut(src []byte) (value, rest []byte) {
	empties := math.MaxInt
	rest, _ = t.skip(src, 0, &empties) // checked before
	return src[:len(src)-len(rest)], rest
}

// Branch steps into a union. It gives any other type back as it is.
func (t *Type) Branch(src []byte) (branch *Type, rest []byte) {
	if t.Kind != Union {
		return t, src
	}
	i, rest := long(src)
	return t.Branches[i], rest
}

// Field returns a record's bytes from the start of its field number i.
func (t *Type) Field(src []byte, i int) []byte {
	for j := range i {
		_, src = t.Fields[j].Type.Cut(src)
	}
	return src
}

// Split adds each of a record's fields to dst.
func (t *Type) Split(dst [][]byte, src []byte) (fields [][]byte, rest []byte) {
	for i := range t.Fields {
		var value []byte
		value, src = t.Fields[i].Type.Cut(src)
		dst = append(dst, value)
	}
	return dst, src
}

// skip counts down empties for each item and field that takes no bytes.
func (t *Type) skip(src []byte, depth int, empties *int) (rest []byte, err error) {
	switch t.Kind {
	case Null:
		return src, nil
	case Boolean:
		if len(src) > 0 && src[0] > 1 {
			return nil, errMalformed
		}
		return drop(src, 1)
	case Float:
		return drop(src, 4)
	case Double:
		return drop(src, 8)
	case Fixed:
		return drop(src, int64(t.Size))
	case Array, Map:
		return t.skipBlocks(src, depth, empties)
	case Record:
		if depth > MaxDepth {
			return nil, errTooDeep
		}
		for i := 0; i < len(t.Fields) && err == nil; i++ {
			rest, err = t.Fields[i].Type.skip(src, depth+1, empties)
			if len(rest) == len(src) && err == nil {
				err = countEmpty(empties)
			}
			src = rest
		}
		return src, err
	default:
	}

	n, rest, err := checkedLong(src)
	switch {
	case err != nil:
		return nil, err
	case t.Kind == Bytes, t.Kind == String:
		return drop(rest, n)
	case t.Kind == Union && n >= 0 && n < int64(len(t.Branches)):
		return t.Branches[n].skip(rest, depth, empties)
	case t.Kind == Long, t.Kind == Int && n >= math.MinInt32 && n <= math.MaxInt32, t.Kind == Enum && n >= 0 && n < int64(len(t.Symbols)):
		return rest, nil
	}
	return nil, fmt.Errorf("it holds %d, which is out of range for its %v", n, t.Kind)
}

var mapKey = &Type{Kind: String}

func (t *Type) skipBlocks(src []byte, depth int, empties *int) ([]byte, error) {
	for {
		count, rest, err := checkedLong(src)
		if count < 0 && err == nil { // the block's size follows
			count = -count
			_, rest, err = checkedLong(rest)
		}
		if err != nil || count == 0 {
			return rest, err
		}
		if count < 0 || count > int64(len(rest))+mostEmptyItems {
			return nil, errTruncated
		}
		for src = rest; count > 0 && err == nil; count-- {
			before := len(src)
			if t.Kind == Map {
				src, err = mapKey.skip(src, depth, empties)
			}
			if err == nil {
				src, err = t.Item.skip(src, depth+1, empties)
			}
			if len(src) == before && err == nil {
				err = countEmpty(empties)
			}
		}
		if err != nil {
			return nil, err
		}
	}
}

func countEmpty(empties *int) error {
	*empties--
	if *empties < 0 {
		return errTooEmpty
	}
	return nil
}

func drop(src []byte, n int64) ([]byte, error) {
	if n < 0 || n > int64(len(src)) {
		return nil, errTruncated
	}
	return src[n:], nil
}

func checkedLong(src []byte) (n int64, rest []byte, err error) {
	n, size := binary.Varint(src) // Go's varint is Avro's
	switch {
	case size == 0:
		return 0, nil, errTruncated
	case size < 0:
		return 0, nil, errMalformed
	}
	return n, src[size:], nil
}

func long(src []byte) (n int64, rest []byte) {
	n, size := binary.Varint(src)
	return n, src[size:]
}

func sized(src []byte) (content, rest []byte) {
	n, rest := long(src)
	return rest[:n], rest[n:]
}

// block starts one of an array or a map. The last is empty.
func block(src []byte) (count int64, rest []byte) {
	count, rest = long(src)
	if count < 0 {
		count = -count
		_, rest = long(rest)
	}
	return count, rest
}
