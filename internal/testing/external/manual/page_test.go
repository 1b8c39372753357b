package manual

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"

	"github.com/weirstreams/weir/internal/testing/checkout"
)

// A page is a Markdown file, parsed as GitHub does.
type page struct {
	path   string // from the root of the repository
	source []byte
	nodes  []ast.Node // in the order of the text
}

func parse(path string, source []byte) page {
	p := page{path: path, source: source}
	root := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	p.nodes = descendants(root)
	return p
}

func descendants(n ast.Node) (nodes []ast.Node) {
	for child := n.FirstChild(); child != nil; child = child.NextSibling() {
		nodes = append(append(nodes, child), descendants(child)...)
	}
	return nodes
}

func (p page) line(n ast.Node) int {
	return 1 + bytes.Count(p.source[:max(n.Pos(), 0)], []byte("\n"))
}

func (p page) mistake(n ast.Node, format string, args ...any) string {
	return fmt.Sprintf("%s:%d: %s", p.path, p.line(n), fmt.Sprintf(format, args...))
}

// manual returns the repository, and the pages that are held to it.
func manual(t *testing.T) (repo fs.FS, pages []page) {
	t.Helper()
	root, err := checkout.Root()
	must(t, err)
	repo = os.DirFS(root)
	paths := []string{"README.md", "CONTRIBUTING.md"}
	must(t, fs.WalkDir(repo, "docs", func(name string, _ fs.DirEntry, err error) error {
		if path.Ext(name) == ".md" {
			paths = append(paths, name)
		}
		return err
	}))
	for _, name := range paths {
		source, err := fs.ReadFile(repo, name)
		must(t, err)
		pages = append(pages, parse(name, source))
	}
	return repo, pages
}

// wantMistake checks that there is one mistake and that it starts so, or none if start is empty.
func wantMistake(t *testing.T, mistakes []string, start string) {
	t.Helper()
	if start == "" && len(mistakes) > 0 {
		t.Errorf("the mistakes are %q, want none", mistakes)
	} else if start != "" && (len(mistakes) != 1 || !strings.HasPrefix(mistakes[0], start)) {
		t.Errorf("the mistakes are %q, want one that starts with %q", mistakes, start)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
