package jsonline

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func read(text string) (got string, err error) {
	err = Each(strings.NewReader(text), func(_ int, line *Value) error {
		got += fmt.Sprintf("%s;", line.Items[0].Raw)
		return nil
	})
	return got, err
}

func TestSavedFilesReadLikeCleanOnes(t *testing.T) {
	const clean = "{\"a\": \"é\"}\n{\"a\" : [1.50]}\n"
	little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	big, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(clean)
	for _, text := range []string{clean, little, big, "\uFEFF" + clean, strings.TrimSpace(clean), strings.ReplaceAll(clean, "\n", "\r\n \r\n")} {
		if got, err := read(text); err != nil || got != `"é";[1.50];` {
			t.Errorf("%q gives %s, %v", text, got, err)
		}
	}
}

func TestBadLineIsNamedByNumber(t *testing.T) {
	for line, want := range map[string]string{
		"[\n  {}\n]":                    "jq -c '.[]'",
		`{"a":1}{"a":2}`:                "follows the value",
		`{"a":1,"a":2}`:                 `"a" twice`,
		`{'a':1}`:                       "not JSON at byte 2",
		"{\"a\":\"\xe9 \"}":             "not in UTF-8",
		strings.Repeat("[", MaxDepth+1): "more than 100 levels",
		strings.Repeat("1", MaxLine+3):  "limit of 8 MiB",
	} {
		if _, err := read("[0]\n\n" + line + "\n"); err == nil || !strings.HasPrefix(err.Error(), "line 3: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q gives %v, want line 3 and %q", line, err, want)
		}
	}
}
