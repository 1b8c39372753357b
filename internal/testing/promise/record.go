package promise

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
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

// upgradeSteps returns those of the coming release. An earlier release's step excuses no new change.
func upgradeSteps(changelog string) string {
	var steps strings.Builder
	var release, section string
	for line := range strings.Lines(changelog) {
		level, title, _ := strings.Cut(strings.TrimSpace(line), " ")
		switch {
		case level == "##":
			release, section = title, ""
		case level == "###":
			section = title
		case release == "Unreleased" && section == "Upgrade steps":
			steps.WriteString(line)
		}
	}
	return steps.String()
}

// lackingSteps returns the lost lines that no step names in backquotes, each after the name that it needs.
// The name of a package, type or command that is gone altogether stands for all that it had.
func lackingSteps(lost, now []string, steps string) (lacking []string) {
	named := func(name string) bool { return strings.Contains(steps, "`"+name+"`") }
	exists := func(name string) bool {
		return slices.ContainsFunc(now, func(line string) bool { return nameOf(line) == name })
	}
	for _, line := range lost {
		name := nameOf(line)
		excused := named(name)
		for owner, _ := split(name); owner != "" && !exists(owner); owner, _ = split(owner) {
			excused = excused || named(owner)
		}
		if !excused {
			lacking = append(lacking, "`"+name+"`, which was: "+line)
		}
	}
	return lacking
}

var (
	markdownCode = regexp.MustCompile("(?s)```.*?```|`[^`\n]+`")
	identifier   = regexp.MustCompile(`\w+`)
	qualified    = regexp.MustCompile(`\w+\.\w+`)
)

// documentedWords returns the words of all that users are given to follow or copy: the manual's
// code, the example programs and functions, and the deployment files.
func documentedWords(repo fs.FS) (map[string]bool, error) {
	words := map[string]bool{}
	err := fs.WalkDir(repo, ".", func(name string, entry fs.DirEntry, err error) error {
		page := name == "README.md" || path.Dir(name) == "docs" && path.Ext(name) == ".md"
		example := strings.HasPrefix(name, "examples/") || strings.HasPrefix(name, "deploy/") ||
			path.Dir(name) == "apps/parentchild" && !strings.HasSuffix(name, "_test.go") ||
			strings.HasSuffix(name, "example_test.go") && !strings.Contains(name, "internal/")
		if err != nil || entry.IsDir() || !page && !example {
			return err
		}
		text, err := fs.ReadFile(repo, name)
		code := string(text)
		if page {
			code = strings.Join(markdownCode.FindAllString(code, -1), "\n")
		}
		for _, word := range identifier.FindAllString(code, -1) {
			words[word] = true
		}
		return err
	})
	return words, err
}

// shown returns the lines whose names are among the words. The manual often leaves out a name's
// package, so the last word decides, and the doubt goes to the user. A field or a method counts
// only if a program can come by its type, which it also does through a signature that is shown.
// The command's own help shows every flag.
func shown(lines []string, words map[string]bool) (kept []string) {
	reached := map[string]bool{}
	for more := true; more; {
		more = false
		for _, line := range without(lines, kept) {
			name := nameOf(line)
			owner, word := split(name)
			_, jsonName, _ := strings.Cut(line, " json:")
			mentioned := (words[word] || words[jsonName]) && (reached[owner] || !strings.Contains(owner, "."))
			if !mentioned && !reached[name] && !strings.HasPrefix(name, "weir ") {
				continue
			}
			kept, more = append(kept, line), true
			reached[name], reached[owner] = true, true
			for _, used := range qualified.FindAllString(line, -1) {
				reached[used] = true
			}
		}
	}
	return kept
}
