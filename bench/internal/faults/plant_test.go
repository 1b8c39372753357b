package faults

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirstreams/weir/internal/testing/checkout"
)

// A patch replaces text in one of weir's files, for one build. The product has
// no switch that turns a guarantee off.
type patch struct{ file, old, new string }

// diskAheadOfCommit writes a transaction's changes to Pebble once the brokers
// have its records, and before it is committed.
var diskAheadOfCommit = []patch{
	{"internal/protocol/transaction.go", "t.Step = CommitStores", "t.Step = Finished"},
	{"internal/protocol/transaction.go", "case t.Step == Produce ||", "case t.Step == Produce: t.Step = CommitStores; case t.Step == CommitStores ||"},
	{"state/store.go", "Commit(next int64) error {", "Commit(next int64) error { defer c.store.db.tend(true)"},
}

// fencingOff removes each layer: the instance's own check of its membership, the
// broker's check of its generation, and the survivors' abort of its transaction.
var fencingOff = []patch{
	{"internal/protocol/transaction.go", `now.MemberID == "" || now.Epoch != t.epoch`, "now = (Membership{Generation: -1}); false"},
	{"internal/runtime/producer.go", "&p.id, as.MemberID", "nil, as.MemberID"},
	{"internal/protocol/machine.go", "len(departed) > 0", "false"},
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// overlay returns the flag that makes go build see the patched files.
func overlay(t *testing.T, patches []patch) string {
	t.Helper()
	root, err := checkout.Root()
	must(t, err)
	dir, replaced := t.TempDir(), map[string]string{}
	for i, p := range patches {
		original := filepath.Join(root, p.file)
		from, patched := replaced[original]
		if !patched {
			from = original
		}
		text, err := os.ReadFile(from)
		must(t, err)
		if n := strings.Count(string(text), p.old); n != 1 {
			t.Fatalf("%s has %q %d times and not once; change the patch in plant_test.go so that it plants the same bug", p.file, p.old, n)
		}
		replaced[original] = filepath.Join(dir, fmt.Sprint(i, ".go"))
		must(t, os.WriteFile(replaced[original], []byte(strings.Replace(string(text), p.old, p.new, 1)), 0o666))
	}
	listing, err := json.Marshal(map[string]map[string]string{"Replace": replaced})
	must(t, err)
	path := filepath.Join(dir, "overlay.json")
	must(t, os.WriteFile(path, listing, 0o666))
	return "-overlay=" + path
}

// This tells whoever changes the patched lines at once, and without a broker.
func TestPlantedBugsStillFindTheirText(t *testing.T) {
	overlay(t, diskAheadOfCommit)
	overlay(t, fencingOff)
}
