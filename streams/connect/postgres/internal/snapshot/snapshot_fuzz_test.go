package snapshot

import (
	"reflect"
	"testing"
)

func FuzzASnapshotIsWrittenAsItWasRead(f *testing.F) {
	for _, text := range []string{"10:20:10,14", "7:7:", "18446744073709551615:0:", "1"} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var first, second Snapshot
		if first.UnmarshalText(text) != nil {
			return
		}
		written, _ := first.MarshalText()
		if err := second.UnmarshalText(written); err != nil || !reflect.DeepEqual(first, second) {
			t.Fatalf("%v came back as %v, %v", first, second, err)
		}
	})
}
