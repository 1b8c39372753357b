package serde_test

import (
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/weirstreams/weir/serde"
)

// roundTrip checks that v is appended as want and read back from it.
func roundTrip[T any](t *testing.T, s serde.Serde[T], v T, want string) {
	t.Helper()
	got, err := s.Append([]byte("kept"), v)
	if err != nil || string(got) != "kept"+want {
		t.Errorf("Append(%v) = %q, %v; want %q", v, got, err, "kept"+want)
	}
	src := []byte(want)
	back, err := s.Decode(src)
	clear(src) // The value must share no memory with src.
	if err != nil || !reflect.DeepEqual(back, v) {
		t.Errorf("Decode(%q) = %#v, %v; want %#v", want, back, err, v)
	}
}

func refuses[T any](t *testing.T, s serde.Serde[T], src, cause string) {
	t.Helper()
	if v, err := s.Decode([]byte(src)); err == nil || !strings.Contains(err.Error(), cause) {
		t.Errorf("Decode(%q) = %v, %v; want an error with %q", src, v, err, cause)
	}
}

func TestNumbersAreWrittenAsJavaWritesThem(t *testing.T) {
	roundTrip(t, serde.Int16(), -2, "\xff\xfe")
	roundTrip(t, serde.Int32(), 0x01020304, "\x01\x02\x03\x04")
	roundTrip(t, serde.Int64(), math.MinInt64+1, "\x80\x00\x00\x00\x00\x00\x00\x01")
	roundTrip(t, serde.Float64(), -1.5, "\xbf\xf8\x00\x00\x00\x00\x00\x00")

	nan, err := serde.Float64().Append(nil, math.NaN())
	if err != nil || string(nan) != "\x7f\xf8\x00\x00\x00\x00\x00\x00" {
		t.Errorf("NaN = %x, %v", nan, err)
	}
}

func TestNumberOfTheWrongLengthIsRefused(t *testing.T) {
	refuses(t, serde.Int16(), "", "exactly 2 bytes and got 0")
	refuses(t, serde.Int32(), "12345678", "exactly 4 bytes and got 8")
	refuses(t, serde.Int64(), "42", "exactly 8 bytes and got 2")
	refuses(t, serde.Float64(), "1234", "exactly 8 bytes and got 4")
}
