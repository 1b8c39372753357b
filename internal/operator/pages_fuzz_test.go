package operator

import (
	"bytes"
	"maps"
	"reflect"
	"testing"

	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/state"
)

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
	task := &task.Task{Env: task.Env{Stores: map[string]*state.Store{"s": store}}}
	return func() *plan.Scope {
		store.Abort()
		return &plan.Scope{Task: task, Step: &plan.Step{Node: &plan.Node{Name: "s"}}}
	}
}

func FuzzPageOfOwedKeys(f *testing.F) {
	const page = "\x01\x00" + "\x02a\x05\x00\x00\x01\x8b\xcf\xe5h\x02" + "\x01\x04\x00\x00\x00\x00\x00\x00\x00\x03" + "\x02a\x00\x00\x00\x00\x00\x00\x00\x00\x00"
	for end := range len(page) + 1 {
		f.Add([]byte(page[:end]))
	}
	scope := emptyStore(f)
	marked := func(t *marks) map[string]mark {
		all := map[string]mark{}
		for i := range t.offsets {
			if id, e := t.at(i); e.has(flagMarked) {
				all[string(id)] = e.mark()
			}
		}
		return all
	}
	f.Fuzz(func(t *testing.T, page []byte) {
		var first, second marks
		if new(owed).read(make([]byte, 8), page, &first) != nil {
			return
		}
		want, store := marked(&first), scope().Store()
		if first.marked != len(want) {
			t.Fatalf("%d keys are counted, and %d marked", first.marked, len(want))
		}
		new(owed).record(store, &first)
		if err := new(owed).load(store, &second); err != nil || !maps.Equal(marked(&second), want) {
			t.Fatalf("%v came back as %v, %v", want, marked(&second), err)
		}
	})
}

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
		first.scope.Store().Put([]byte("wk"), stored)
		if first.load([]byte("k")) != nil {
			return
		}
		first.changed = true
		if err := first.save(); err != nil {
			t.Fatal(err)
		}
		if err := second.load([]byte("k")); err != nil || !reflect.DeepEqual(first.spans, second.spans) {
			t.Fatalf("%v came back as %v, %v", first.spans, second.spans, err)
		}
	})
}

func FuzzCutSpan(f *testing.F) {
	f.Add(Span{Start: -1, End: 1_700_000_000_000}.Append([]byte("key")))
	f.Add(make([]byte, SpanSize-1))
	f.Fuzz(func(t *testing.T, id []byte) {
		inner, s, err := CutSpan(id)
		if (err != nil) != (len(id) < SpanSize) || err == nil && !bytes.Equal(s.Append(bytes.Clone(inner)), id) {
			t.Fatalf("%q is cut into %q and %v, %v", id, inner, s, err)
		}
	})
}

func FuzzWaitingHeaders(f *testing.F) {
	whole := AppendWaitingHeaders(nil, []task.Header{{Key: "trace", Value: []byte("7")}, {Key: "null"}, {Value: []byte{}}})
	for end := range len(whole) + 1 {
		f.Add(whole[:end])
	}
	f.Fuzz(func(t *testing.T, stored []byte) {
		first, err := WaitingHeaders(stored)
		if err != nil {
			return
		}
		if second, err := WaitingHeaders(AppendWaitingHeaders(nil, first)); err != nil || !reflect.DeepEqual(first, second) {
			t.Fatalf("%v came back as %v, %v", first, second, err)
		}
	})
}
