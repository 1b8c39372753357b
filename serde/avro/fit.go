package avro

import (
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	tavro "github.com/twmb/avro"

	"github.com/weirstreams/weir/internal/avrowire"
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
// recursion; enclosing holds the records around n.
func samples(n *avrowire.Type, enclosing []*avrowire.Type) [][]byte {
	var out [][]byte
	switch n.Kind {
	case avrowire.Null:
		out = append(out, nil)
	case avrowire.Boolean, avrowire.Int, avrowire.Long, avrowire.Bytes, avrowire.String, avrowire.Enum:
		out = append(out, []byte{0})
	case avrowire.Float:
		out = append(out, make([]byte, 4))
	case avrowire.Double:
		out = append(out, make([]byte, 8))
	case avrowire.Fixed:
		out = append(out, make([]byte, min(n.Size, maxSample)))
	case avrowire.Array, avrowire.Map:
		oneItem := binary.AppendVarint(nil, 1)
		if n.Kind == avrowire.Map {
			oneItem = append(oneItem, 0) // Its key is "".
		}
		for _, item := range samples(n.Item, enclosing) {
			out = append(out, slices.Concat(oneItem, item, []byte{0}))
		}
		if len(out) == 0 {
			out = append(out, []byte{0})
		}
	case avrowire.Union:
		for i, branch := range n.Branches {
			for _, v := range samples(branch, enclosing) {
				out = append(out, append(binary.AppendVarint(nil, int64(i)), v...))
			}
		}
	case avrowire.Record:
		return recordSamples(n, enclosing)
	}
	return out
}

// maxSample keeps a mistyped size in a schema from exhausting memory.
const maxSample = 1 << 20

func recordSamples(n *avrowire.Type, enclosing []*avrowire.Type) [][]byte {
	if len(n.Fields) == 0 {
		return [][]byte{nil}
	}
	if slices.Contains(enclosing, n) {
		return nil
	}
	perField := make([][][]byte, len(n.Fields))
	most := 0
	for i, f := range n.Fields {
		perField[i] = samples(f.Type, append(enclosing, n))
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
