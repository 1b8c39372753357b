package operator

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/weirstreams/weir/internal/task"
)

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
	whole := task.AppendHeaders(nil, []task.Header{{Key: "trace", Value: []byte("7")}, {Key: "null"}, {Value: []byte{}}})
	for end := range len(whole) + 1 {
		f.Add(whole[:end])
	}
	f.Fuzz(func(t *testing.T, stored []byte) {
		first, err := task.ReadHeaders(stored)
		if err != nil {
			return
		}
		if second, err := task.ReadHeaders(task.AppendHeaders(nil, first)); err != nil || !reflect.DeepEqual(first, second) {
			t.Fatalf("%v came back as %v, %v", first, second, err)
		}
	})
}
