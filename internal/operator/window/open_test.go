package window

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/state"
)

func FuzzOpenWindows(f *testing.F) {
	const stored = "\x01\x82\xa0\xab\xfe\xf9b" + "\x00\x14" + "\x16\x14"
	for end := range len(stored) {
		f.Add([]byte(stored[:end+1]))
	}
	scope := emptyStore(f)
	f.Fuzz(func(t *testing.T, stored []byte) {
		if bytes.HasPrefix(stored, []byte{0xff}) {
			t.Skip("such values are the store's own")
		}
		first := openWindows{scope: scope()}
		second := first
		first.scope.Store.Put([]byte("wk"), stored)
		if first.load([]byte("k")) != nil {
			return
		}
		first.changed = true
		first.save()
		if err := second.load([]byte("k")); err != nil || !reflect.DeepEqual(first.spans, second.spans) {
			t.Fatalf("%v came back as %v, %v", first.spans, second.spans, err)
		}
	})
}

// emptyStore returns a scope whose store is emptied for each call of the fuzzer.
func emptyStore(f *testing.F) func() *plan.Scope {
	db, err := state.Open(state.Options{})
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() { _ = db.Close() })
	store, err := db.Store("s", 0)
	if err != nil {
		f.Fatal(err)
	}
	return func() *plan.Scope {
		store.Abort()
		return &plan.Scope{Store: store}
	}
}
