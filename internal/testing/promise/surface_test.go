package promise

import (
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/weirstreams/weir/"

func goList(t *testing.T, args ...string) string {
	t.Helper()
	list := exec.CommandContext(t.Context(), "go", append([]string{"list"}, args...)...)
	list.Env, list.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	listed, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	return string(listed)
}

// Whatever another module can import is recorded, so that nothing becomes public by accident.
// The exception is bench/workload, which is importable only for the demo in apps/parentchild.
func TestTheLibraryKeepsItsAPI(t *testing.T) {
	public := slices.DeleteFunc(strings.Fields(goList(t, "-f", `{{if ne .Name "main"}}{{.ImportPath}}{{end}}`, module+"...")),
		func(path string) bool { return strings.Contains(path, "/internal/") || path == module+"bench/workload" })
	exports := map[string]string{}
	for line := range strings.Lines(goList(t, append([]string{"-deps", "-export", "-f", "{{.ImportPath}} {{.Export}}"}, public...)...)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		exports[path] = file
	}
	packages := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	var lines []string
	for _, path := range public {
		// The test cache does not see what go list reads. Without this, a pass would outlive a change to the API.
		if _, err := os.ReadDir("../../../" + strings.TrimPrefix(path, module)); err != nil {
			t.Fatal(err)
		}
		pkg, err := packages.Import(path)
		if err != nil {
			t.Fatal(err)
		}
		lines = append(append(lines, pkg.Name()+" is package "+strings.TrimPrefix(path, module)), Surface(pkg)...)
	}
	Keep(t, "library.txt", lines)
}

func surfaceOf(t *testing.T, source string) []string {
	t.Helper()
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "p.go", "package p;"+source, 0)
	if err != nil {
		t.Fatal(err)
	}
	pkg, err := new(types.Config).Check("p", files, []*ast.File{file}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return Surface(pkg)
}

func TestOnlyAChangeThatCanBreakAProgramLosesALine(t *testing.T) {
	for _, c := range []struct {
		before, after string
		breaks        bool
	}{
		{"func F(a int, g func(x int)) {}", "func F(b int, g func(y int)) {}", false},
		{"func F(int) {}", "func F(int, ...int) {}", true},
		{"func F[T any](T) {}", "func F[T comparable](T) {}", true},
		{"const C = 1", "const C = 2", true},
		{"type T struct{ A int }", "type T struct{ A, B int; c bool }", false},
		{"type T struct{ A int }", "type T struct{ A int; b []int }", true},
		{"type T struct{ A int `json:\"a\"` }", "type T struct{ A int `json:\"b\"` }", true},
		{"type T interface{ M() }", "type T interface{ M(); N() }", true},
		{"type T interface{ M(); s() }", "type T interface{ M(); N(); s() }", false},
		{"type T int; func (T) M() {}", "type T int; func (*T) M() {}", true},
		{"type T struct{ e }; type e int; func (e) M() {}", "type T struct{ e }; type e int", true},
		{"type T = t; type t struct{ A int }", "type T = t; type t struct{ B int }", true},
		{"type O func(*a); type a int", "type O func(*b); type b int", false},
	} {
		if lost := without(surfaceOf(t, c.before), surfaceOf(t, c.after)); len(lost) > 0 != c.breaks {
			t.Errorf("from %s to %s loses %q", c.before, c.after, lost)
		}
	}
}
