package manual

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"strings"
	"testing"
	"testing/fstest"
	"unicode"

	"github.com/yuin/goldmark/ast"
)

func TestEveryRelativeLinkResolves(t *testing.T) {
	repo, pages := manual(t)
	for _, p := range pages {
		for _, mistake := range brokenLinks(repo, p) {
			t.Error(mistake)
		}
	}
}

func TestAPlantedLinkFailsWithItsPageAndLine(t *testing.T) {
	for link, want := range map[string]string{
		"[a](other.md), [b](../src), [c](/src/main.go), [d](#here)":    "",
		"[a](other.md#the-weir-dev-command), [b](other.md#whats-in-1)": "",
		"[a](https://example.com/gone#gone), `f[T](gone)`":             "",

		"[a](gone.md)":               `docs/p.md:3: link to "gone.md": there is no docs/gone.md`,
		"![a](gone.png)":             `docs/p.md:3: link to "gone.png": there is no`,
		"[a](../../src)":             `docs/p.md:3: link to "../../src": there is no`,
		"[a](#gone)":                 `docs/p.md:3: link to "#gone": docs/p.md has no such heading`,
		"[a](other.md#here)":         `docs/p.md:3: link to "other.md#here": docs/other.md has no such heading`,
		"[a](other.md#comment)":      `docs/p.md:3: link to "other.md#comment"`,
		"[a](other.md#whats-in-2)":   `docs/p.md:3: link to "other.md#whats-in-2"`,
		"[a](../src/main.go#L1)":     `docs/p.md:3: link to "../src/main.go#L1": only a page`,
		"text\nand [a][b]\n\n[b]: c": `docs/p.md:4: link to "c"`,
		"| a |\n|---|\n| [`b`](c) |": `docs/p.md:5: link to "c"`,
	} {
		source := []byte("# Here\n\n" + link + "\n")
		repo := fstest.MapFS{
			"docs/p.md":     {Data: source},
			"docs/other.md": {Data: []byte("# The `weir dev` command\n## What's in?\n## What's in?\n```sh\n# comment\n```\n")},
			"src/main.go":   {},
		}
		t.Run(link, func(t *testing.T) { wantMistake(t, brokenLinks(repo, parse("docs/p.md", source)), want) })
	}
}

func brokenLinks(repo fs.FS, p page) (mistakes []string) {
	for _, n := range p.nodes {
		var destination []byte
		switch n := n.(type) {
		case *ast.Link:
			destination = n.Destination
		case *ast.Image:
			destination = n.Destination
		default:
			continue
		}
		if err := follow(repo, p.path, string(destination)); err != nil {
			mistakes = append(mistakes, p.mistake(n, "link to %q: %v", destination, err))
		}
	}
	return mistakes
}

// follow leaves links to other sites alone.
func follow(repo fs.FS, from, destination string) error {
	u, err := url.Parse(destination)
	if err != nil || u.Scheme != "" || u.Host != "" {
		return err
	}
	to := from
	if path.IsAbs(u.Path) {
		to = path.Join(".", u.Path)
	} else if u.Path != "" {
		to = path.Join(path.Dir(from), u.Path)
	}
	if _, err := fs.Stat(repo, to); err != nil {
		return fmt.Errorf("there is no %s", to)
	}
	if u.Fragment == "" {
		return nil
	}
	if path.Ext(to) != ".md" {
		return errors.New("only a page has anchors that last")
	}
	source, err := fs.ReadFile(repo, to)
	if err == nil && !anchors(parse(to, source))[u.Fragment] {
		return fmt.Errorf("%s has no such heading", to)
	}
	return err
}

// anchors returns those that GitHub gives a page's headings.
func anchors(p page) map[string]bool {
	taken := map[string]bool{}
	for _, heading := range p.nodes {
		if heading.Kind() != ast.KindHeading {
			continue
		}
		var words []byte
		for _, n := range descendants(heading) {
			if text, ok := n.(*ast.Text); ok {
				words = append(words, text.Value(p.source)...)
			}
		}
		slug := strings.Map(inAnchor, string(words))
		anchor := slug
		for i := 1; taken[anchor]; i++ {
			anchor = fmt.Sprint(slug, "-", i)
		}
		taken[anchor] = true
	}
	return taken
}

func inAnchor(r rune) rune {
	switch {
	case r == ' ':
		return '-'
	case r == '-', r == '_', unicode.IsLetter(r), unicode.IsDigit(r):
		return unicode.ToLower(r)
	}
	return -1
}
