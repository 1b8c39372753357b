package manual

import (
	"bytes"
	"encoding/json"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/weirstreams/weir/"

// familiar are the packages besides weir's that a block may use with no import.
var familiar = []string{"cmp", "context", "errors", "fmt", "log", "log/slog", "net/http", "os", "os/signal", "strings", "time"}

// A library is what blocks are checked against: the compiler's export data.
type library struct {
	files    *token.FileSet
	compiled types.Importer
	standIns map[string]*types.Package // by name
	implied  []string                  // the imports that every block has
}

func load(t *testing.T) *library {
	t.Helper()
	list := exec.CommandContext(t.Context(), "go", slices.Concat([]string{
		"list", "-deps", "-export", "-json=ImportPath,Dir,Export", module + "serde/...", module + "topology/...", module + "streams/...",
	}, familiar)...)
	list.Env, list.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	listed, err := list.Output()
	must(t, err)

	l := &library{files: token.NewFileSet(), standIns: map[string]*types.Package{}, implied: slices.Clone(familiar)}
	exports := map[string]string{}
	for packages := json.NewDecoder(bytes.NewReader(listed)); packages.More(); {
		var p struct{ ImportPath, Dir, Export string }
		must(t, packages.Decode(&p))
		exports[p.ImportPath] = p.Export
		if !strings.HasPrefix(p.ImportPath, module) {
			continue
		}
		// The test cache does not see what go list reads. Without this, a pass would outlive a change to the API.
		_, err := os.ReadDir(p.Dir)
		must(t, err)
		if !strings.Contains(p.ImportPath+"/", "/internal/") {
			l.implied = append(l.implied, p.ImportPath)
		}
	}
	l.compiled = importer.ForCompiler(l.files, "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	l.addStandIns(t)
	return l
}

// addStandIns adds the packages that the manual shows and the module does not depend on.
func (l *library) addStandIns(t *testing.T) {
	t.Helper()
	paths, err := filepath.Glob("testdata/standins/*.go")
	must(t, err)
	for _, path := range paths {
		file, err := parser.ParseFile(l.files, path, nil, 0)
		must(t, err)
		name := file.Name.Name
		l.standIns[name], err = new(types.Config).Check(name, l.files, []*ast.File{file}, nil)
		must(t, err)
		l.implied = append(l.implied, name)
	}
}

func (l *library) Import(path string) (*types.Package, error) {
	if standIn, ok := l.standIns[path]; ok {
		return standIn, nil
	}
	return l.compiled.Import(path)
}
