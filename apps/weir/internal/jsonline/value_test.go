package jsonline

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
)

func FuzzWhatIsParsedIsJSONInEveryPart(f *testing.F) {
	for _, line := range []string{`{"a": [1.50, "\u00e9", null], "b": {"": true}}`, `{"a":1,"a":2}`, `[1,]`, `7 8`, "\"\xff\"", strings.Repeat("[", MaxDepth+1)} {
		f.Add([]byte(line))
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		root, err := Parse(line)
		if err != nil {
			return
		}
		if !bytes.Equal(root.Raw, bytes.Trim(line, space)) {
			t.Fatalf("%q is read as %q", line, root.Raw)
		}
		for values := []*Value{root}; len(values) > 0; values = append(values[1:], values[0].Items...) {
			v, text := values[0], ""
			if !json.Valid(v.Raw) || v.Kind == String && (json.Unmarshal(v.Raw, &text) != nil || text != v.Text) || v.Kind == Number && v.Text != string(v.Raw) {
				t.Fatalf("%q is read as %s with the text %q", v.Raw, v.Kind, v.Text)
			}
		}
	})
}

func FuzzEachNumbersItsLinesInOrder(f *testing.F) {
	f.Add([]byte("\xef\xbb\xbf1\r\n\n\xef\xbb\xbf{}\n"))
	f.Add([]byte("\xff\xfe1\x00\n\x002\x00"))
	f.Fuzz(func(t *testing.T, file []byte) {
		last := 0
		_ = Each(bytes.NewReader(file), func(number int, line *Value) error {
			if number <= last || number > 1+bytes.Count(file, []byte("\n")) || !json.Valid(line.Raw) {
				t.Fatalf("after line %d comes %d: %q", last, number, line.Raw)
			}
			last = number
			return nil
		})
	})
}
