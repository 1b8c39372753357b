package table

import (
	"fmt"
	"testing"
)

func FuzzDecodeSent(f *testing.F) {
	whole := sent{group: []byte("P"), member: []byte{}, value: []byte("value")}.appendTo(nil)
	for end := range len(whole) + 1 {
		f.Add(whole[:end])
	}
	f.Add(sent{group: []byte{}}.appendTo(nil))
	f.Add([]byte{1, 0, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 1})
	f.Fuzz(func(t *testing.T, stored []byte) {
		first, err := decodeSent(stored)
		if err != nil {
			return
		}
		second, err := decodeSent(first.appendTo(nil))
		if err != nil || fmt.Sprintf("%#v", first) != fmt.Sprintf("%#v", second) {
			t.Fatalf("%#v came back as %#v, %v", first, second, err)
		}
	})
}
