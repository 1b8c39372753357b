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
	{"streams/producer.go", "err = p.sendOffsets(ctx, sealed)", `
		for i, r := range sealed {
			for j, changes := range r.work.Changes {
				_ = changes.Commit(last[i][j].Offset + 1)
			}
		}
		err = p.sendOffsets(ctx, sealed)`},
	{"streams/commit.go", "changes.Commit(last.Offset + 1)", "error(nil)"},
	{"state/store.go", "Commit(next int64) error {", "Commit(next int64) error { defer c.store.db.tend(true)"},
}

// fencingOff removes each layer: the instance's own check of its membership, the
// broker's check of its generation, and the survivors' abort of its transaction.
var fencingOff = []patch{
	{"streams/offsets.go", "p.in.group.credentials()", `"", -1, nil`},
	{"streams/offsets.go", "p.in.config.AppID, &p.in.id", "p.in.config.AppID, nil"},
	{"streams/departed.go", "if len(departed) == 0 {", "if true {"},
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
