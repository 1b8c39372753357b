package nest

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/weirstreams/weir/apps/weir/internal/record"
)

// A node is a row with those that are nested in it so far.
type node struct {
	record.Row
	parts [][]node // by the table's nests; a lookup's has one node or none
}

// with leaves the node as it is, for the engine may still hold it.
func (n node) with(nests, i int, part []node) node {
	parts := make([][]node, nests)
	copy(parts, n.parts)
	parts[i] = part
	return node{n.Row, parts}
}

// nodeFormat starts each stored node. After it come, as unsigned varints: twice the
// schema's id (0 for JSON), plus 1 if the row is out of an envelope; the row's size, and
// its bytes; the number of parts; and for each the number of its nodes, and those.
//
// If the schema has a qualifier, the first number has the bit qualified too, and the
// qualifier's size and bytes follow it.
const (
	nodeFormat = 1
	qualified  = 1 << 33
)

var errDamaged = errors.New("a stored row is damaged")

type nodeSerde struct{ schemas *record.Schemas }

func (nodeSerde) Append(dst []byte, n node) ([]byte, error) {
	return appendNode(append(dst, nodeFormat), &n), nil
}

func appendNode(dst []byte, n *node) []byte {
	dst = binary.AppendUvarint(appendSchema(dst, n.Schema), uint64(len(n.Body)))
	dst = binary.AppendUvarint(append(dst, n.Body...), uint64(len(n.parts)))
	for _, part := range n.parts {
		dst = binary.AppendUvarint(dst, uint64(len(part)))
		for i := range part {
			dst = appendNode(dst, &part[i])
		}
	}
	return dst
}

func appendSchema(dst []byte, s *record.Schema) []byte {
	if s == nil {
		return append(dst, 0)
	}
	number := 2 * uint64(s.ID)
	if s.Unwrapped {
		number++
	}
	if s.Qualifier == "" {
		return binary.AppendUvarint(dst, number)
	}
	dst = binary.AppendUvarint(binary.AppendUvarint(dst, number|qualified), uint64(len(s.Qualifier)))
	return append(dst, s.Qualifier...)
}

func (s nodeSerde) Decode(src []byte) (n node, err error) {
	if len(src) == 0 {
		return n, errDamaged
	} else if src[0] != nodeFormat {
		return n, fmt.Errorf("a stored row has format %d, and this release knows only %d; run the release that wrote it, or a later one", src[0], nodeFormat)
	}
	r := nodeReader{schemas: s.schemas, rest: bytes.Clone(src[1:])}
	r.read(&n, 0)
	if r.err == nil && len(r.rest) > 0 {
		r.err = errDamaged
	}
	return n, r.err
}

type nodeReader struct {
	schemas *record.Schemas
	rest    []byte
	err     error
}

// deepestNode is far beyond what a spec allows.
const deepestNode = 64

func (r *nodeReader) read(n *node, depth int) {
	n.Schema = r.schema()
	size := r.count()
	n.Body, r.rest = r.rest[:size:size], r.rest[size:]
	if parts := r.count(); parts > 0 && depth < deepestNode {
		n.parts = make([][]node, parts)
	}
	for i := range n.parts {
		n.parts[i] = make([]node, r.count())
		for j := 0; j < len(n.parts[i]) && r.err == nil; j++ {
			r.read(&n.parts[i][j], depth+1)
		}
	}
}

func (r *nodeReader) schema() (s *record.Schema) {
	number, qualifier := r.number(), ""
	if number&qualified != 0 {
		size := r.count()
		qualifier, r.rest = string(r.rest[:size]), r.rest[size:]
	}
	if number > 0 && r.err == nil {
		s, r.err = r.schemas.Under(qualifier).ByID(uint32(number/2), number%2 == 1)
	}
	return s
}

// number gives 0 once anything has failed.
func (r *nodeReader) number() uint64 {
	n, size := binary.Uvarint(r.rest)
	if r.err == nil && size <= 0 {
		r.err = errDamaged
	}
	if r.err != nil {
		return 0
	}
	r.rest = r.rest[size:]
	return n
}

// count reads a number of things that take a byte or more each.
func (r *nodeReader) count() int {
	n := r.number()
	if n > uint64(len(r.rest)) {
		n, r.err = 0, errDamaged
	}
	return int(n)
}
