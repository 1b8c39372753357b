package promise

import (
	"io/fs"
	"path"
	"regexp"
	"strings"
)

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
