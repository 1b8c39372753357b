package avro

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

const (
	// maxDepth bounds the stack that a recursive schema can take. It follows
	// twmb/avro's own limit.
	maxDepth = 1000

	// Values that take no bytes cost a producer nothing and a decoder time
	// and memory, so a record may hold only this many.
	emptyAllowance = 4096
	emptyPerByte   = 2
)

var (
	errTruncated = errors.New("the record is truncated")
	errTooDeep   = fmt.Errorf("the record is nested more than %d levels deep", maxDepth)
	errTooEmpty  = errors.New("the record claims too many values that take no bytes")
	errBadNumber = errors.New("the record holds a malformed number")
	errBadBlock  = errors.New("the record holds an array or map block of the wrong size")
)

func trailingError(n int) error {
	return fmt.Errorf("the record has trailing bytes: %d after the value", n)
}

// scan proves, without allocating, that src is exactly one value of type n.
// Decoders allocate for the counts that a record claims, and after a scan every
// count is true.
func scan(n *node, src []byte) error {
	s := scanner{rest: src, empties: emptyAllowance + emptyPerByte*len(src)}
	if err := s.value(n, 0); err != nil {
		return err
	}
	if len(s.rest) > 0 {
		return trailingError(len(s.rest))
	}
	return nil
}

type scanner struct {
	rest    []byte
	empties int // how many more values may take no bytes
}

// cut returns the next value of a record that has passed scan.
func (s *scanner) cut(n *node) []byte {
	before := s.rest
	s.empties = math.MaxInt
	_ = s.value(n, 0)
	return before[:len(before)-len(s.rest)]
}

// member scans a field or an item. A union's null is neither, as its index has
// already taken a byte.
func (s *scanner) member(n *node, depth int) error {
	before := len(s.rest)
	if err := s.value(n, depth); err != nil {
		return err
	}
	if len(s.rest) == before {
		s.empties--
		if s.empties < 0 {
			return errTooEmpty
		}
	}
	return nil
}

func (s *scanner) value(n *node, depth int) error {
	if depth > maxDepth {
		return errTooDeep
	}
	switch n.kind {
	case kindNull:
	case kindBoolean:
		return s.skip(1)
	case kindInt:
		v, err := s.long()
		if v < math.MinInt32 || v > math.MaxInt32 {
			return errBadNumber
		}
		return err
	case kindLong:
		_, err := s.long()
		return err
	case kindFloat:
		return s.skip(4)
	case kindDouble:
		return s.skip(8)
	case kindBytes, kindString:
		return s.text()
	case kindFixed:
		return s.skip(int64(n.size))
	case kindEnum:
		_, err := s.index("enum symbol", n.size)
		return err
	case kindArray, kindMap:
		return s.blocks(n, depth)
	case kindUnion:
		i, err := s.index("union branch", len(n.branches))
		if err != nil {
			return err
		}
		return s.value(n.branches[i], depth+1)
	case kindRecord:
		for _, f := range n.fields {
			if err := s.member(f.node, depth+1); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *scanner) blocks(n *node, depth int) error {
	for {
		count, err := s.long()
		if err != nil || count == 0 {
			return err
		}
		// A negative count comes with the block's size. A decoder may jump by
		// it, so it must agree with the items.
		sized, size := count < 0, int64(0)
		if sized {
			count = -count
			if count < 0 {
				return errBadBlock
			}
			if size, err = s.long(); err != nil {
				return err
			}
		}
		before := len(s.rest)
		for range count {
			if n.kind == kindMap {
				if err := s.text(); err != nil {
					return err
				}
			}
			if err := s.member(n.item, depth+1); err != nil {
				return err
			}
		}
		if sized && size != int64(before-len(s.rest)) {
			return errBadBlock
		}
	}
}

func (s *scanner) long() (int64, error) {
	v, n := binary.Varint(s.rest) // Go's varint is Avro's.
	switch {
	case n == 0:
		return 0, errTruncated
	case n < 0:
		return 0, errBadNumber
	}
	s.rest = s.rest[n:]
	return v, nil
}

func (s *scanner) index(of string, limit int) (int64, error) {
	i, err := s.long()
	if err == nil && (i < 0 || i >= int64(limit)) {
		err = fmt.Errorf("the record names %s %d, and the schema has %d", of, i, limit)
	}
	return i, err
}

func (s *scanner) text() error {
	n, err := s.long()
	if err != nil {
		return err
	}
	return s.skip(n)
}

func (s *scanner) skip(n int64) error {
	switch {
	case n < 0:
		return errBadNumber
	case n > int64(len(s.rest)):
		return errTruncated
	}
	s.rest = s.rest[n:]
	return nil
}

// needsScan reports whether twmb/avro could allocate out of proportion to a
// record of type n. It holds each count against the bytes that remain, which is
// enough unless collections nest, so that many counts claim the same bytes, or
// items take no bytes. A type too large to judge, as a recursive one is, counts
// as unsafe.
func needsScan(n *node) bool {
	steps := maxDepth
	var unsafe func(n *node, inCollection bool) bool
	unsafe = func(n *node, inCollection bool) bool {
		steps--
		if steps < 0 {
			return true
		}
		if n.item != nil {
			return inCollection || unsafe(n.item, true) || takesNoBytes(n.item)
		}
		for _, b := range n.branches {
			if unsafe(b, inCollection) {
				return true
			}
		}
		for _, f := range n.fields {
			if unsafe(f.node, inCollection) {
				return true
			}
		}
		return false
	}
	return unsafe(n, false)
}

func takesNoBytes(n *node) bool { return scan(n, nil) == nil }
