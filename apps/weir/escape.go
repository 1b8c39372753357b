package main

import (
	"fmt"
	"io"
	"reflect"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// What a database, a broker or a record says must not drive the terminal, or pass for a line of
// weir's own. An escapingWriter sees to the first for all output. Only an error's tree shows
// whose a line break is, so errorText sees to the second. A log line has its values in quotes.

// An escapingWriter writes each control character but a line break or a tab as JSON would, so that JSON stays valid.
type escapingWriter struct{ io.Writer }

func (w escapingWriter) Write(p []byte) (int, error) {
	_, err := io.WriteString(w.Writer, escapeWhere(string(p), drivesTerminal))
	if err != nil {
		return 0, err
	}
	return len(p), nil
}

func drivesTerminal(r rune) bool {
	return r != '\n' && r != '\t' && (unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp))
}

// escapeWhere leaves bytes that are not UTF-8 as they are, since a write may end within a character.
func escapeWhere(text string, unsafe func(rune) bool) string {
	var escaped strings.Builder
	for {
		i := strings.IndexFunc(text, unsafe)
		if i < 0 {
			return escaped.String() + text
		}
		r, size := utf8.DecodeRuneInString(text[i:])
		escaped.WriteString(text[:i])
		if r == '\n' || r == '\t' {
			escaped.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			fmt.Fprintf(&escaped, `\u%04x`, r)
		}
		text = text[i+size:]
	}
}

// oneLine is for text from outside that goes in a line or a cell of a report.
func oneLine(text string) string {
	return escapeWhere(text, func(r rune) bool { return r == '\n' || r == '\t' })
}

// errorText keeps the line breaks of weir's own messages, and indents the lines after the first.
func errorText(err error) string { return strings.ReplaceAll(ownLines(err), "\n", "\n  ") }

var plainError = reflect.TypeOf(io.EOF)

// ownLines escapes the line breaks of the innermost errors, unless errors.New or fmt.Errorf has
// made them. An error of any other type, such as a driver's, is somebody else's words.
func ownLines(err error) string {
	var causes []error
	switch wrapper := err.(type) { //nolint:errorlint // it goes through the tree itself
	case appError:
		return flagNames.Replace(ownLines(wrapper.error))
	case interface{ Unwrap() []error }:
		causes = wrapper.Unwrap()
	case interface{ Unwrap() error }:
		causes = []error{wrapper.Unwrap()}
	}
	text := err.Error()
	if len(causes) == 0 && reflect.TypeOf(err) != plainError {
		return oneLine(text)
	}
	for _, cause := range causes {
		if cause == nil {
			return oneLine(text)
		}
		text = strings.ReplaceAll(text, cause.Error(), ownLines(cause))
	}
	return text
}
