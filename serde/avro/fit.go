package avro

import (
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	tavro "github.com/twmb/avro"
)

// checkFit reports a T that cannot hold the schema's values. twmb/avro finds a
// mismatch only when a value reaches it, which for an optional field may be
// days into a run, so it is shown values that reach every part of the schema.
func checkFit[T any](s *schema) error {
	for _, sample := range samples(s.root, nil) {
		var v T
		_, err := s.parsed.Decode(sample, &v)
		if err == nil {
			_, err = s.parsed.Encode(&v)
		}
		if isMismatch(err) {
			return fmt.Errorf("%v does not fit its Avro schema: %s; "+
				"change the type or the schema (each field of a record needs an exported field tagged `avro:\"name\"`)",
				reflect.TypeFor[T](), cause(err))
		}
	}
	return nil
}

// isMismatch tells an error about the type from one about the sample, which a
// field that parses its own text may well refuse.
func isMismatch(err error) bool {
	semantic, ok := errors.AsType[*tavro.SemanticError](err)
	return ok && (semantic.Err == nil || strings.HasPrefix(semantic.Err.Error(), "missing field"))
}

// samples returns encoded values of type n that together take every branch and
// fill every collection. It returns none for a record inside itself, which ends
// recursion; enclosing holds the first fields of the records around n.
func samples(n *node, enclosing []*field) [][]byte {
	var out [][]byte
	switch n.kind {
	case kindNull:
		out = append(out, nil)
	case kindBoolean, kindInt, kindLong, kindBytes, kindString, kindEnum:
		out = append(out, []byte{0})
	case kindFloat:
		out = append(out, make([]byte, 4))
	case kindDouble:
		out = append(out, make([]byte, 8))
	case kindFixed:
		out = append(out, make([]byte, min(n.size, maxSample)))
	case kindArray, kindMap:
		oneItem := binary.AppendVarint(nil, 1)
		if n.kind == kindMap {
			oneItem = append(oneItem, 0) // Its key is "".
		}
		for _, item := range samples(n.item, enclosing) {
			out = append(out, slices.Concat(oneItem, item, []byte{0}))
		}
		if len(out) == 0 {
			out = append(out, []byte{0})
		}
	case kindUnion:
		for i, branch := range n.branches {
			for _, v := range samples(branch, enclosing) {
				out = append(out, append(binary.AppendVarint(nil, int64(i)), v...))
			}
		}
	case kindRecord:
		return recordSamples(n, enclosing)
	}
	return out
}

// maxSample keeps a mistyped size in a schema from exhausting memory.
const maxSample = 1 << 20

func recordSamples(n *node, enclosing []*field) [][]byte {
	if len(n.fields) == 0 {
		return [][]byte{nil}
	}
	if slices.Contains(enclosing, &n.fields[0]) {
		return nil
	}
	perField := make([][][]byte, len(n.fields))
	most := 0
	for i, f := range n.fields {
		perField[i] = samples(f.node, append(enclosing, &n.fields[0]))
		if len(perField[i]) == 0 {
			return nil
		}
		most = max(most, len(perField[i]))
	}
	out := make([][]byte, most)
	for i := range out {
		for _, values := range perField {
			out[i] = append(out[i], values[i%len(values)]...)
		}
	}
	return out
}
