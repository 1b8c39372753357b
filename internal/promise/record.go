// Package promise holds what users may rely on against a record in the directory api.
package promise

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weirstreams/weir/internal/checkout"
)

// Keep fails a test unless a record has just these lines. With WEIR_PROMISE=add it adds the
// new ones first. It never removes a line, since what was released must keep working.
func Keep(t testing.TB, record string, lines []string) {
	t.Helper()
	root, err := checkout.Root()
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(root, "api", record)
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
	recorded := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	broken, added := without(recorded, lines), without(lines, recorded)
	if len(broken) > 0 {
		t.Errorf("api/%s promises these, which are gone or changed:\n%s", record, strings.Join(broken, "\n"))
	}
	if len(added) > 0 && os.Getenv("WEIR_PROMISE") != "add" {
		t.Errorf("api/%s lacks these; to promise them for good, run the test with WEIR_PROMISE=add:\n%s", record, strings.Join(added, "\n"))
	} else if len(added) > 0 {
		all := slices.Compact(slices.Sorted(slices.Values(append(recorded, added...))))
		if err := os.WriteFile(path, []byte(strings.Join(all, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func without(lines, others []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
}
