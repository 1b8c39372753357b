package jsonline

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxLine is the most bytes that a line may have, in UTF-8.
const MaxLine = 8 << 20

const space = " \t\r\n"

// Decoded returns a file's text without its byte-order mark, and in UTF-8 if that mark
// said UTF-16.
func Decoded(file io.Reader) io.Reader {
	return transform.NewReader(file, unicode.BOMOverride(transform.Nop))
}

// Each visits the lines that are not blank, and puts the line's number before an error
// about one. A value is good only until visit returns.
func Each(file io.Reader, visit func(number int, line *Value) error) error {
	lines := bufio.NewScanner(Decoded(file))
	lines.Buffer(make([]byte, 64<<10), MaxLine+len("\r\n"))
	number := 1
	for ; lines.Scan(); number++ {
		// Files that were joined with cat keep their marks.
		text := bytes.Trim(lines.Bytes(), space+"\uFEFF")
		if len(text) == 0 {
			continue
		}
		if lines.Err() != nil { // a failed read has cut the line short
			break
		}
		line, err := Parse(text)
		if err == nil {
			err = visit(number, line)
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d: it is longer than the limit of %d MiB; %s", number, MaxLine>>20, oneALine)
	}
	return lines.Err()
}
