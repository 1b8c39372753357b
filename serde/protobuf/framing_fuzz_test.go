package protobuf_test

import (
	"bytes"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/weirstreams/weir/serde/internal/serdetest"
	"github.com/weirstreams/weir/serde/protobuf"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

func FuzzARecordIsReadOnlyAfterItsHeaderAndIndexes(f *testing.F) {
	const headerSize = 5
	fix := serdetest.NewRegistry(f)
	s := serdetest.Values(protobuf.Of[*wrapperspb.StringValue](fix.Client), "texts")
	whole := serdetest.Encode(f, s, wrapperspb.String("text"))
	start := serdetest.Encode(f, s, wrapperspb.String("")) // which has no body
	for end := range len(whole) + 1 {
		f.Add(whole[:end])
	}
	f.Add(slices.Concat(whole[:headerSize], []byte{0}, whole[len(start):]))
	f.Add(slices.Concat(whole[:headerSize], bytes.Repeat([]byte{0xfe}, 9), []byte{1}))
	f.Fuzz(func(t *testing.T, src []byte) {
		if len(src) >= headerSize && src[0] == 0 && !bytes.HasPrefix(src, whole[:headerSize]) {
			t.Skip("an unknown id would only measure the fake registry")
		}
		body, framed := bytes.CutPrefix(src, start)
		var want wrapperspb.StringValue
		readable := framed && proto.Unmarshal(body, &want) == nil
		if got, err := s.Decode(src); readable != (err == nil) || readable && !proto.Equal(got, &want) {
			t.Fatalf("%q is read as %v, %v", src, got, err)
		}
	})
}
