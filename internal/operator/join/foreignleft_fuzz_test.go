package join

import (
	"reflect"
	"testing"

	"github.com/weirstreams/weir/internal/operator/table"
)

func FuzzDecodeLeftState(f *testing.F) {
	whole := leftState{ref: []byte("c4"), left: table.RawRow{Value: []byte("order"), Time: 1_700_000_000_000}, right: table.RawRow{Value: nil, Time: -1}, waiting: table.RawRow{Value: []byte{}, Time: 2}}.appendTo(nil)
	for end := range len(whole) + 1 {
		f.Add(whole[:end])
	}
	f.Fuzz(func(t *testing.T, stored []byte) {
		first, err := decodeLeftState(stored)
		if err != nil {
			return
		}
		if second, err := decodeLeftState(first.appendTo(nil)); err != nil || !reflect.DeepEqual(first, second) {
			t.Fatalf("%+v came back as %+v, %v", first, second, err)
		}
	})
}
