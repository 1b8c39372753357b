package faults

import (
	"testing"

	"github.com/weirstreams/weir/internal/testing/checkout"
)

// diskAheadOfCommit writes a transaction's changes to Pebble once the brokers
// have its records, and before it is committed.
var diskAheadOfCommit = []checkout.Patch{
	{File: "internal/protocol/transaction.go", Old: "t.Step = CommitStores", New: "t.Step = Finished"},
	{File: "internal/protocol/transaction.go", Old: "case t.Step == Produce ||", New: "case t.Step == Produce: t.Step = CommitStores; case t.Step == CommitStores ||"},
	{File: "state/store.go", Old: "Commit(next int64) error {", New: "Commit(next int64) error { defer c.store.db.maintain(true)"},
}

// fencingOff removes each layer: the instance's own check of its membership, the
// broker's check of its generation, and the survivors' abort of its transaction.
var fencingOff = []checkout.Patch{
	{File: "internal/protocol/transaction.go", Old: `now.MemberID == "" || now.Epoch != t.epoch`, New: "now = (Membership{Generation: -1}); false"},
	{File: "internal/kafka/producer.go", Old: "&member.InstanceID", New: "nil"},
	{File: "internal/protocol/machine.go", Old: "len(departed) > 0", New: "false"},
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// overlay returns the flag that makes go build see the patched files.
func overlay(t *testing.T, patches []checkout.Patch) string {
	t.Helper()
	flag, err := checkout.Overlay(t.TempDir(), patches)
	must(t, err)
	return flag
}

// This tells whoever changes the patched lines at once, and without a broker.
func TestPlantedBugsStillFindTheirText(t *testing.T) {
	overlay(t, diskAheadOfCommit)
	overlay(t, fencingOff)
}
