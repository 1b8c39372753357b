package pgavro

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// arrayWriter writes an array of one dimension that starts at 1. A column's type does
// not say whether its arrays are such, so only a value can be refused.
func arrayWriter(element writer, delimiter byte) writer {
	return func(dst, text []byte) (_ []byte, err error) {
		if len(text) < 2 || text[0] != '{' || text[1] == '{' || text[len(text)-1] != '}' {
			return nil, inexact(text, "an array of one dimension that starts at 1")
		}
		start, count := len(dst), int64(0)
		for rest := text[1 : len(text)-1]; len(rest) > 0; count++ {
			var item []byte
			item, rest = nextItem(rest, delimiter)
			if item == nil {
				dst = append(dst, absent)
			} else if dst, err = element(append(dst, present), item); err != nil {
				return nil, err
			}
		}
		if count > 0 {
			dst = slices.Insert(dst, start, binary.AppendVarint(nil, count)...)
		}
		return append(dst, 0), nil
	}
}

// nextItem returns nil for a null.
func nextItem(text []byte, delimiter byte) (item, rest []byte) {
	if text[0] != '"' {
		item, rest, _ = bytes.Cut(text, []byte{delimiter})
		if string(item) == "NULL" {
			item = nil
		}
		return item, rest
	}
	item, i := []byte{}, 1
	for ; i < len(text) && text[i] != '"'; i++ {
		if text[i] == '\\' && i+1 < len(text) {
			i++
		}
		item = append(item, text[i])
	}
	return item, text[min(i+2, len(text)):]
}
