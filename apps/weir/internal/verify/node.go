package verify

import (
	"encoding/binary"
	"slices"

	"github.com/weirstreams/weir/apps/weir/internal/record"
	"github.com/weirstreams/weir/apps/weir/internal/scalar"
)

// A schemaList numbers schemas, so that rows can be written to disk.
type schemaList []*record.Schema

// pack gives nothing for a row with no Body.
func (l *schemaList) pack(row record.Row) []byte {
	if row.Body == nil {
		return nil
	}
	i := slices.Index(*l, row.Schema)
	if i < 0 {
		i, *l = len(*l), append(*l, row.Schema)
	}
	return append(binary.AppendUvarint(make([]byte, 0, len(row.Body)+2), uint64(i)), row.Body...)
}

func (l *schemaList) unpack(packed []byte) record.Row {
	i, n := binary.Uvarint(packed)
	return record.Row{Schema: (*l)[i], Body: packed[n:]}
}

// A node is a row with all that should be nested in it. It is a list of chunks: the key,
// the packed row, and then for each nest a list of nodes. So a nest is added by appending.
//
// A row that `where` drops is an empty node, by which its children are told from orphans.
type node []byte

func newNode(key scalar.Key, packed []byte) node { return appendChunk(appendChunk(nil, key), packed) }

func (n node) dropped() bool { return len(n) == 0 }

func (n node) split() (key scalar.Key, packed, nests []byte) {
	first, rest := cutChunk(n)
	packed, nests = cutChunk(rest)
	return scalar.Key(first), packed, nests
}

// cutNest returns the nodes of the first of some nests.
func cutNest(nests []byte) (nodes []node, rest []byte) {
	list, rest := cutChunk(nests)
	for len(list) > 0 {
		var n []byte
		n, list = cutChunk(list)
		nodes = append(nodes, n)
	}
	return nodes, rest
}
