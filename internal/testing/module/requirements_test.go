package module

import (
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weirstreams/weir/internal/testing/checkout"
)

const weir = "github.com/weirstreams/weir"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// root returns the checkout. It lists every directory, since the test cache does not see
// what the go command reads, and a pass would otherwise outlive a change.
func root(t *testing.T) string {
	t.Helper()
	dir, err := checkout.Root()
	check(t, err)
	check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != dir && strings.HasPrefix(entry.Name(), ".") {
			return filepath.SkipDir
		}
		return err
	}))
	return dir
}

func goIn(t *testing.T, dir string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), "GOWORK=off", "CGO_ENABLED=0", "WEIR_BROKERS=", "WEIR_REGISTRY="), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("go %s: %v\n%s%s", strings.Join(args, " "), err, out, &stderr)
	}
	return string(out)
}

type goMod struct {
	Require []struct {
		Path, Version string
		Indirect      bool
	}
	Replace []json.RawMessage
}

func readGoMod(t *testing.T, dir string) (mod goMod) {
	t.Helper()
	check(t, json.Unmarshal([]byte(goIn(t, dir, "mod", "edit", "-json")), &mod))
	return mod
}

func TestEveryDirectRequirementIsImportedByMoreThanTests(t *testing.T) {
	dir := root(t)
	moduleOf, imported := map[string]string{}, []string{}
	for line := range strings.Lines(goIn(t, dir, "list", "-deps", "-f", `{{if .Module}}{{.ImportPath}} {{.Module.Path}} {{join .Imports " "}}{{end}}`, "./...")) {
		words := strings.Fields(line)
		moduleOf[words[0]] = words[1]
		scaffolding := strings.Contains(words[0], "/internal/testing/") || strings.Contains(words[0], "/internal/") && strings.HasSuffix(words[0], "test")
		if words[1] == weir && !scaffolding {
			imported = append(imported, words[2:]...)
		}
	}
	for _, r := range readGoMod(t, dir).Require {
		if !r.Indirect && !slices.ContainsFunc(imported, func(path string) bool { return moduleOf[path] == r.Path }) {
			t.Errorf("only tests import %s; move them to internal/testing/external, and run go mod tidy in both modules", r.Path)
		}
	}
}

func TestGoModReplacesNothing(t *testing.T) {
	if replaced := readGoMod(t, root(t)).Replace; len(replaced) > 0 {
		t.Errorf("go install refuses a module that has replace directives: %s", replaced)
	}
}

// The Makefile tests both modules in one workspace, which takes the higher of two versions.
func TestTheExternalTestsUseTheVersionsThatShip(t *testing.T) {
	dir := root(t)
	external := readGoMod(t, filepath.Join(dir, "internal/testing/external"))
	for _, shipped := range readGoMod(t, dir).Require {
		for _, tested := range external.Require {
			if tested.Path == shipped.Path && tested.Version != shipped.Version {
				t.Errorf("%s is %s in go.mod and %s in internal/testing/external; make them equal", shipped.Path, shipped.Version, tested.Version)
			}
		}
	}
}
