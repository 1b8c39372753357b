package join

import (
	"reflect"
	"testing"

	"github.com/weirstreams/weir/internal/operator/table"
)

func FuzzDecodeReferrer(f *testing.F) {
	whole := referrer{ref: []byte("c4"), left: table.RawRow{[]byte("order"), 1_700_000_000_000}, right: table.RawRow{nil, -1}, waiting: table.RawRow{[]byte{}, 2}}.appendTo(nil)
	for end := range len(whole) + 1 {
		f.Add(whole[:end])
	}
	f.Fuzz(func(t *testing.T, stored []byte) {
		first, err := decodeReferrer(stored)
		if err != nil {
			return
		}
		if second, err := decodeReferrer(first.appendTo(nil)); err != nil || !reflect.DeepEqual(first, second) {
			t.Fatalf("%+v came back as %+v, %v", first, second, err)
		}
	})
}
