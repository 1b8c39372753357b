package record

import (
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/weirstreams/weir/internal/avrowire"
)

// These bound a key and a foreign key. Each part is named by its whole path, so without
// them a megabyte could spell gigabytes of names.
const (
	deepestKey   = 16
	mostKeyParts = 1000
	longestPath  = 4096
)

var errLargeKey = fmt.Errorf("a key can have at most %d levels and %d parts, each with a path of at most %d bytes", deepestKey, mostKeyParts, longestPath)

// CheckKeySize returns an error if a key is past its limits at some place: one that has a
// path, lies some levels down, and follows some parts.
func CheckKeySize(pathBytes, depth, partsBefore int) error {
	if pathBytes > longestPath || depth > deepestKey || partsBefore >= mostKeyParts {
		return errLargeKey
	}
	return nil
}

// leaves visits a scalar, or those of a record in their order. It also visits an array or a
// map, as one Nested value. A path is valid only during its visit.
func (f field) leaves(name string, visit func(path []byte, leaf field)) error {
	w := leafWalk{visit: visit}
	if !w.walk(f, append(make([]byte, 0, 64), name...), 0) {
		return errLargeKey
	}
	return nil
}

type leafWalk struct {
	visit func(path []byte, leaf field)
	parts int
}

func (w *leafWalk) walk(f field, path []byte, depth int) (ok bool) {
	if CheckKeySize(len(path), depth, w.parts) != nil {
		return false
	}
	under := path
	if len(path) > 0 {
		under = append(path, '.') //nolint:gocritic // the levels share one buffer
	}
	ok = true
	if f.avro != nil {
		if t, body := f.avro.Branch(f.body); t.Kind == avrowire.Record {
			for i := 0; i < len(t.Fields) && ok; i++ {
				ok = w.walk(field{avro: t.Fields[i].Type, body: body}, append(under, t.Fields[i].Name...), depth+1)
				_, body = t.Fields[i].Type.Cut(body)
			}
			return ok
		}
	} else if f.json.IsObject() {
		f.json.ForEach(func(key, value gjson.Result) bool {
			ok = w.walk(field{json: value}, append(under, key.Str...), depth+1)
			return ok
		})
		return ok
	}
	w.visit(path, f)
	w.parts++
	return true
}
