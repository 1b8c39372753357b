package promise

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weirstreams/weir/internal/testing/checkout"
)

// Keep fails a test unless a record has just these lines, and they break no promise.
// WEIR_PROMISE=update writes the record first, and WEIR_PROMISE=release its released twin too.
func Keep(t testing.TB, record string, lines []string) {
	t.Helper()
	root, err := checkout.Root()
	if err != nil {
		t.Fatal(err)
	}
	err = keep(root, record, lines, os.Getenv("WEIR_PROMISE"))
	if err != nil {
		t.Error(err)
	}
}

func keep(root, record string, lines []string, mode string) error {
	current, released := filepath.Join(root, "api", record), filepath.Join(root, "api", "released", record)
	recorded, errRecord := readLines(current)
	promised, errReleased := readLines(released)
	changelog, errChangelog := os.ReadFile(filepath.Join(root, "CHANGELOG.md"))
	err := errors.Join(errRecord, errReleased, errChangelog)
	if err != nil {
		return err
	}
	broken := lackingSteps(without(promised, lines), lines, upgradeSteps(string(changelog)))
	if len(broken) > 0 {
		return fmt.Errorf("the docs of the last release showed these, which are gone or changed; put them back, or name each "+
			"under Unreleased, Upgrade steps in CHANGELOG.md:\n%s", strings.Join(broken, "\n"))
	}
	gone, added := without(recorded, lines), without(lines, recorded)
	switch {
	case mode == "release":
		words, err := documentedWords(os.DirFS(root))
		if err != nil {
			return err
		}
		return errors.Join(writeLines(current, lines), writeLines(released, shown(lines, words)))
	case mode == "update":
		return writeLines(current, lines)
	case len(gone)+len(added) > 0:
		return fmt.Errorf("api/%s is out of date; run the test with WEIR_PROMISE=update\ngone:\n%s\nnew:\n%s", record, strings.Join(gone, "\n"), strings.Join(added, "\n"))
	}
	return nil
}

func readLines(path string) ([]string, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w; a new record starts as an empty file", err)
	}
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' }), err
}

func writeLines(path string, lines []string) error {
	sorted := slices.Compact(slices.Sorted(slices.Values(lines)))
	return os.WriteFile(path, []byte(strings.Join(sorted, "\n")+"\n"), 0o644)
}

func without(lines, others []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
}

// nameOf returns what a line is about: "streams.Config.Memory", or "weir consume --json".
func nameOf(line string) string {
	if strings.HasPrefix(line, "weir ") {
		name, _, _ := strings.Cut(strings.TrimSuffix(line, " VALUE"), " is ")
		return name
	}
	name, _, _ := strings.Cut(line, " ")
	return name
}

// split returns the package, type or command that a name belongs to, and its last word.
func split(name string) (owner, word string) {
	i := strings.LastIndexAny(name, ". ")
	return name[:max(i, 0)], name[i+1:]
}
