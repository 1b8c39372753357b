package task

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// ErrMalformed is the cause given for internal bytes that cannot be read.
var ErrMalformed = errors.New("not in weir's format; only the app may write to its internal topics, so run it " + UnderNewGeneration)

// CheckFormat checks the version with which internal bytes begin.
func CheckFormat(b []byte, known byte) error {
	switch {
	case len(b) == 0 || b[0] == 0:
		return ErrMalformed
	case b[0] > known:
		return fmt.Errorf("it has format %d, and this release knows formats up to %d; run a newer release, or stop whatever else writes to the topic", b[0], known)
	}
	return nil
}

// AppendField adds bytes after their length plus one, or 0 for nil.
func AppendField(dst, field []byte) []byte {
	if field == nil {
		return append(dst, 0)
	}
	return append(binary.AppendUvarint(dst, uint64(len(field))+1), field...)
}

// CutField is the inverse of AppendField.
func CutField(src []byte) (field, rest []byte, err error) {
	size, n := binary.Uvarint(src)
	switch {
	case n <= 0 || size > uint64(len(src)-n)+1:
		return nil, nil, ErrMalformed
	case size == 0:
		return nil, src[n:], nil
	}
	end := n + int(size) - 1
	return src[n:end:end], src[end:], nil
}

// CutFields is CutField for several in a row.
func CutFields(src []byte, fields ...*[]byte) (rest []byte, err error) {
	for i := 0; i < len(fields) && err == nil; i++ {
		*fields[i], src, err = CutField(src)
	}
	return src, err
}

// AppendHeaders adds each header's key and value as fields.
func AppendHeaders(dst []byte, headers []Header) []byte {
	for _, h := range headers {
		dst = AppendField(AppendField(dst, []byte(h.Key)), h.Value)
	}
	return dst
}

// ReadHeaders reads what AppendHeaders wrote, which must come last.
func ReadHeaders(src []byte) (headers []Header, err error) {
	for len(src) > 0 && err == nil {
		headers, src, err = cutHeader(headers, src)
	}
	return headers, err
}

func cutHeader(dst []Header, src []byte) (_ []Header, rest []byte, err error) {
	var key, value []byte
	rest, err = CutFields(src, &key, &value)
	return append(dst, Header{string(key), value}), rest, err
}
