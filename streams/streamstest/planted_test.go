//go:build integration

package streamstest_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/weirstreams/weir/internal/testing/checkout"
)

// Each is a patch to package task that takes effect where BUG is true.
var plantedBugs = map[string]checkout.Patch{
	"a scan skips its first row":              inTask("scan.go", "err = visit(keys[rows])", "if BUG && rows == 0 { continue }; err = visit(keys[rows])"),
	"a backfill is also for the kept steps":   inTask("backfill.go", "b.stages.Audience = Filling", "if !BUG { b.stages.Audience = Filling }"),
	"a publisher leaves stray rows":           inTask("publisher.go", "if !swept ||", "if BUG || !swept ||"),
	"a key in another partition is unnoticed": inTask("placed.go", "fits := c.form != nil", "if BUG { return nil }; fits := c.form != nil"),
	"a stage ends before its input is read":   inTask("stages.go", "if in.Awaited && !in.reached(", "if !BUG && in.Awaited && !in.reached("),
}

func inTask(file, old, text string) checkout.Patch {
	return checkout.Patch{File: "internal/task/" + file, Old: old, New: text}
}

func TestSoakPlantedBugsAreCaughtByRandomReleases(t *testing.T) {
	patches := []checkout.Patch{
		inTask("scan.go", `"bytes"`, `"bytes"; "os"`),
		inTask("scan.go", "// A Scan is", "var planted = os.Getenv(\"WEIR_PLANTED\")\n// A Scan is"),
	}
	for name, p := range plantedBugs {
		p.New = strings.ReplaceAll(p.New, "BUG", fmt.Sprintf("(planted == %q)", name))
		patches = append(patches, p)
	}
	dir := t.TempDir()
	overlay, err := checkout.Overlay(dir, patches)
	if err != nil {
		t.Fatal(err)
	}
	program := filepath.Join(dir, "planted")
	build := exec.CommandContext(t.Context(), "go", "test", "-c", "-vet=off", overlay, "-o", program)
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	run := func(bug string) ([]byte, error) {
		releases := exec.CommandContext(t.Context(), program, "-test.run=FromScratch|OnceAndInOrder", "-test.failfast")
		releases.Env = append(os.Environ(), "WEIR_PLANTED="+bug)
		return releases.CombinedOutput()
	}

	if out, err := run("none"); err != nil {
		t.Fatalf("the patches fail with no bug switched on: %v\n%s", err, out)
	}
	for name := range plantedBugs {
		t.Run(name, func(t *testing.T) {
			out, _ := run(name)
			caught := regexp.MustCompile(`.*(should have|went back|half built|wrongly or twice|was deleted).*`).Find(out)
			if caught == nil {
				t.Fatalf("no seed showed a wrong output:\n%s", out)
			}
			t.Logf("%.200s", caught)
		})
	}
}
