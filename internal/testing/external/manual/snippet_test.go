package manual

import (
	"errors"
	"fmt"
	goast "go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/yuin/goldmark/ast"
)

const preludes = "testdata/preludes"

// notGo are the other languages that a block may have. Any else fails, so that Go
// cannot go unchecked under no name or a misspelt one.
var notGo = []string{"console", "json", "properties", "sh", "sql", "text", "yaml"}

func TestEveryGoBlockCompiles(t *testing.T) {
	l := load(t)
	_, pages := manual(t)
	unused, err := fs.Glob(os.DirFS("."), preludes+"/*")
	must(t, err)
	for _, p := range pages {
		prelude, err := os.ReadFile(preludeOf(p))
		if !errors.Is(err, fs.ErrNotExist) {
			must(t, err)
		}
		checked, mistakes := l.checkPage(p, string(prelude))
		for _, mistake := range mistakes {
			t.Error(mistake)
		}
		if checked > 0 {
			unused = slices.DeleteFunc(unused, func(name string) bool { return name == preludeOf(p) })
		}
	}
	if len(unused) > 0 {
		t.Errorf("no Go block uses %v; remove them, or name each after its page", unused)
	}
}

func TestAPlantedBlockFailsWithItsPageAndLine(t *testing.T) {
	l := load(t)
	const prelude = `package manual; import "` + module + `topology"; var b *topology.Builder; var in topology.Topic[string, int64]`
	fenced := func(code string) string { return "```go\n" + code + "\n```" }
	for name, c := range map[string]struct{ block, want string }{
		"right":              {fenced("s := kstream.From(b, in)\n// ...\nreturn nil"), ""},
		"a whole file":       {fenced("// A program.\npackage main\nimport \"fmt\"\nfunc main() { fmt.Println() }"), ""},
		"another language":   {"```sh\nmake test\n```", ""},
		"a name that is not": {fenced("s := kstream.From(b, in)\nkstream.Sink(s, in)"), "docs/p.md:5: undefined: kstream.Sink"},
		"swapped arguments":  {fenced("kstream.Repartition(\"name\", kstream.From(b, in))"), "docs/p.md:4: in call to kstream.Repartition"},
		"a wrong field":      {fenced("c := streams.Config{\n\tApplicationID: \"a\",\n}"), "docs/p.md:5: unknown field ApplicationID"},
		"a wrong constraint": {fenced("s := protobuf.Of[string](nil)"), "docs/p.md:4: string does not satisfy"},
		"a result too few":   {fenced("plan := b.Build()"), "docs/p.md:4: assignment mismatch"},
		"no prelude's name":  {fenced("kstream.From(b, out)"), "docs/p.md:4: undefined: out"},
		"an internal name":   {fenced("var n operator.Cell"), "docs/p.md:4: undefined: operator"},
		"an ellipsis":        {fenced("\nf := func() { … }"), "docs/p.md:5: illegal character"},
		"a file's import":    {fenced("package main\nfunc main() { fmt.Println() }"), "docs/p.md:5: undefined: fmt"},
		"a file's variable":  {fenced("package main\nfunc main() { a := 1 }"), "docs/p.md:5: declared and not used"},
		"the second block":   {fenced("a := 1") + "\n\n" + fenced("a++"), "docs/p.md:8: undefined: a"},
		"in a list":          {"- item\n\n  ~~~go\n  gone()\n  ~~~", "docs/p.md:6: undefined: gone"},
		"no language":        {"```\ngone()\n```", `docs/p.md:3: a block in the language "" is not checked`},
		"misspelt":           {"```golang\ngone()\n```", `docs/p.md:3: a block in the language "golang" is not checked`},
		"swallowed":          {"```sh\nmake\n\n" + fenced("gone()"), "docs/p.md:3: a Go block inside this one is not checked"},
		"no fence":           {"    gone()", "docs/p.md:3: an indented block is not checked"},
	} {
		t.Run(name, func(t *testing.T) {
			_, mistakes := l.checkPage(parse("docs/p.md", []byte("# Title\n\n"+c.block+"\n")), prelude)
			wantMistake(t, mistakes, c.want)
		})
	}
}

func preludeOf(p page) string {
	return path.Join(preludes, strings.TrimSuffix(strings.TrimPrefix(p.path, "docs/"), ".md")+".go")
}

// checkPage returns the number of a page's Go blocks, and the mistakes in all its blocks.
func (l *library) checkPage(p page, prelude string) (checked int, mistakes []string) {
	for _, n := range p.nodes {
		switch n := n.(type) {
		case *ast.CodeBlock:
			mistakes = append(mistakes, p.mistake(n, "an indented block is not checked; fence it, with its language"))
		case *ast.FencedCodeBlock:
			if language := string(n.Language(p.source)); language == "go" {
				checked++
				mistakes = append(mistakes, l.checkBlock(p, n, prelude)...)
			} else if !slices.Contains(notGo, language) {
				mistakes = append(mistakes, p.mistake(n, "a block in the language %q is not checked; mark it as go or one of %v", language, notGo))
			} else if strings.Contains(string(n.Lines().Value(p.source)), "```go") {
				mistakes = append(mistakes, p.mistake(n, "a Go block inside this one is not checked; close this one first"))
			}
		}
	}
	return checked, mistakes
}

// leftOver matches what only an excerpt may do. Error.Soft will not serve, as a
// type argument that misses its constraint is soft too.
var leftOver = regexp.MustCompile(`^declared and not used: |^"[^"]+" imported and not used$`)

func (l *library) checkBlock(p page, block *ast.FencedCodeBlock, prelude string) (mistakes []string) {
	// The directive gives every error the page's own name and line.
	code := fmt.Sprintf("//line %s:%d\n%s", p.path, p.line(block)+1, block.Lines().Value(p.source))
	_, err := parser.ParseFile(token.NewFileSet(), "", code, parser.PackageClauseOnly)
	excerpt := err != nil

	type source struct{ name, text string }
	var sources []source
	if excerpt {
		code = fmt.Sprintf("package manual; import (\"%s\"); func _() error {\n%sreturn nil }", strings.Join(l.implied, `"; "`), code)
		if prelude != "" {
			sources = append(sources, source{preludeOf(p), prelude})
		}
	}
	var files []*goast.File
	for _, s := range append(sources, source{"block.go", code}) {
		file, err := parser.ParseFile(l.files, s.name, s.text, 0)
		if err != nil {
			return []string{err.Error()}
		}
		files = append(files, file)
	}
	config := types.Config{Importer: l, Error: func(err error) {
		var e types.Error
		if errors.As(err, &e) && excerpt && leftOver.MatchString(e.Msg) {
			return
		}
		if strings.HasPrefix(e.Msg, "undefined: ") && excerpt && !strings.Contains(e.Msg, ".") {
			err = fmt.Errorf("%w; if the page takes it for granted, declare it in internal/testing/external/manual/%s", err, preludeOf(p))
		}
		mistakes = append(mistakes, err.Error())
	}}
	_, _ = config.Check("manual", l.files, files, nil) // Error has had each.
	return mistakes
}
