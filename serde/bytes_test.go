package serde_test

import (
	"testing"

	"github.com/weirstreams/weir/serde"
)

func TestStringsAndBytesPassThroughUnchanged(t *testing.T) {
	for _, s := range []string{"", "Zürich", "\xff\x00"} {
		roundTrip(t, serde.String(), s, s)
		roundTrip(t, serde.Bytes(), []byte(s), s)
	}
}
