package module

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// portableTests are those of apps/parentchild that docs/parentchild.md says to keep.
var portableTests = []string{"topology_test.go", "flags_test.go"}

func TestCopiesOfTheAppAndTheExamplesWorkInAnotherModule(t *testing.T) {
	checkout, mine := root(t), t.TempDir()
	check(t, os.CopyFS(mine, os.DirFS(filepath.Join(checkout, "examples"))))
	check(t, os.CopyFS(filepath.Join(mine, "parentchild"), os.DirFS(filepath.Join(checkout, "apps/parentchild"))))
	tests, err := filepath.Glob(filepath.Join(mine, "parentchild/*_test.go"))
	check(t, err)
	for _, test := range tests {
		if !slices.Contains(portableTests, filepath.Base(test)) {
			check(t, os.Remove(test))
		}
	}
	// With weir's checksums, the go command needs no more of the network than weir's own build did.
	sums, err := os.ReadFile(filepath.Join(checkout, "go.sum"))
	check(t, err)
	check(t, os.WriteFile(filepath.Join(mine, "go.sum"), sums, 0o600))
	goIn(t, mine, "mod", "init", "example.com/mine")
	goIn(t, mine, "mod", "edit", "-require", weir+"@v0.0.0", "-replace", weir+"="+checkout)

	tested := goIn(t, mine, "test", "-mod=mod", "-vet=off", "./...")
	for _, program := range []string{"alerts", "orders", "parentchild", "wordcount"} {
		if !strings.Contains(tested, "ok  \texample.com/mine/"+program+"\t") {
			t.Errorf("the tests of %s did not run:\n%s", program, tested)
		}
	}
	if demo := goIn(t, mine, "run", "./parentchild", "--demo-children", "100"); !strings.Contains(demo, "none lost") {
		t.Errorf("the demo printed:\n%s", demo)
	}
}
