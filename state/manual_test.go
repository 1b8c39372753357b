package state_test

import (
	"math"
	"testing"

	"github.com/weirstreams/weir/internal/statehook"
	"github.com/weirstreams/weir/state"
)

func TestACrashLeavesWhatWasSavedAndNoMore(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	db, err := state.Open(state.Options{})
	check(err)
	manual := statehook.TakeOver(db)
	defer func() { check(db.Close()) }()
	open := func() (*state.Store, int64) {
		store, err := db.Store("s", 0)
		check(err)
		next, err := store.Resume(state.Changelog{ID: "log", End: 2, DeleteRetention: math.MaxInt64})
		check(err)
		return store, next
	}

	store, _ := open()
	for i, value := range []string{"saved", "only committed"} {
		store.Put([]byte("k"), []byte(value))
		changes, err := store.Seal(math.MaxInt)
		check(err)
		check(changes.Commit(int64(i + 1)))
		check(manual.Maintain(i == 0))
	}
	manual.Crash()

	store, next := open()
	value, err := store.Get([]byte("k"))
	check(err)
	if string(value) != "saved" || next != 1 {
		t.Errorf("the store holds %q up to offset %d, want what was saved, up to 1", value, next)
	}
}
