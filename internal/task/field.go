package task

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// ErrMalformed is the cause given for internal bytes that cannot be read.
var ErrMalformed = errors.New("not in weir's format; only the app may write to its internal topics, so run it " + UnderNewAppID)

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
