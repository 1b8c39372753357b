package simulation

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

// plantedBugs are departures from the protocol, patched into its real code for one build.
// In the new text, BUG is true when that bug is switched on.
var plantedBugs = map[string]checkout.Patch{
	"a store commits before Kafka":         inProtocol("transaction.go", "case t.Step == Produce ||", "case BUG && t.Step == Produce: t.Step = CommitStores; case BUG && t.Step == End: t.Step = Finished; case BUG && t.Step == CommitStores || t.Step == Produce ||"),
	"refused offsets do not stop a commit": inProtocol("transaction.go", "case t.Step == Backoff &&", "case BUG && t.Step == SendOffsets: t.Step = End; case t.Step == Backoff &&"),
	"a lost reply is taken for a success":  inProtocol("transaction.go", "case err != nil:", "case err != nil && !(BUG && t.Step == End):"),
	"a purge runs ahead of the commit":     inProtocol("machine.go", "if work != nil {", "if work != nil { if BUG { m.do(purgeBelow(id, work.Checkpoint)) }"),
	"a task is kept across a move":         inProtocol("machine.go", "return m.isRevoked(id) ||", "return !BUG && m.isRevoked(id) ||"),
	"a missed generation goes unnoticed":   inProtocol("ownership.go", "|| generation != m.Generation &&", "|| !BUG && generation != m.Generation &&"),

	"a restore stops at an open transaction":   inProtocol("recovery.go", "{ListEnds, ", "{map[bool]ReadKind{false: ListEnds, true: ListStable}[BUG], "),
	"the ends are read before the checkpoints": inProtocol("recovery.go", "return []Read{", "if BUG { return []Read{{ListStarts, inputs, &r.starts}, {Kind: ListEnds, Topics: append(r.layout.Changelogs(), inputs...), Into: &r.ends}, {Kind: ReadMeta}} }; return []Read{"),
	"an old disk misses a tombstone":           inProtocol("recovery.go", "	return state.Changelog{", "if BUG { return state.Changelog{End: r.ends[id.In(store.Changelog)], DeleteRetention: 1 << 62} }; return state.Changelog{"),
	"a recovery forgets the watermarks":        inProtocol("recovery.go", "	return s, r.resumeBackfills(", "if BUG { s.From.Times = nil }; return s, r.resumeBackfills("),
}

func inProtocol(file, old, text string) checkout.Patch {
	return checkout.Patch{File: "internal/protocol/" + file, Old: old, New: text}
}

func TestPlantedBugsAreCaught(t *testing.T) {
	patches := []checkout.Patch{
		inProtocol("layout.go", `"iter"`, `"iter"; "os"`),
		inProtocol("layout.go", "// A Layout is", "var planted = os.Getenv(\"WEIR_PLANTED\")\n// A Layout is"),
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
	run := func(bug string, seeds int) ([]byte, error) {
		schedules := exec.CommandContext(t.Context(), program, "-test.run=Schedules", fmt.Sprint("-seeds=", seeds))
		schedules.Env = append(os.Environ(), "WEIR_PLANTED="+bug)
		return schedules.CombinedOutput()
	}

	if out, err := run("none", 60); err != nil {
		t.Fatalf("the patches fail with no bug switched on: %v\n%s", err, out)
	}
	for name := range plantedBugs {
		t.Run(name, func(t *testing.T) {
			out, _ := run(name, 10_000)
			caught := regexp.MustCompile(`seed \d+: .*(wrong output|data is gone).*`).Find(out)
			if caught == nil {
				t.Fatalf("no schedule showed wrong output or lost data:\n%s", out)
			}
			t.Logf("%.200s", caught)
		})
	}
}
