package serdetest

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/weirstreams/weir/serde"
)

// Values binds a serde to a topic's values.
func Values[T any](s serde.Serde[T], topic string) serde.Serde[T] {
	return s.(serde.Binder[T]).Bind(serde.Binding{Topic: topic})
}

// Keys binds a serde to a topic's keys.
func Keys[T any](s serde.Serde[T], topic string) serde.Serde[T] {
	return s.(serde.Binder[T]).Bind(serde.Binding{Topic: topic, Key: true})
}

// Check returns what an app would find at its start.
func Check[T any](t testing.TB, s serde.Serde[T]) error { return s.(serde.Checker).Check(t.Context()) }

// Encode fails the test on an error.
func Encode[T any](t testing.TB, s serde.Serde[T], v T) []byte {
	t.Helper()
	out, err := s.Append(nil, v)
	NoError(t, err)
	return out
}

// Decode fails the test on an error.
func Decode[T any](t testing.TB, s serde.Serde[T], src []byte) T {
	t.Helper()
	v, err := s.Decode(src)
	NoError(t, err)
	return v
}

// ErrOf drops a result.
func ErrOf[T any](_ T, err error) error { return err }

// NoError ends the test on an error.
func NoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal compares deeply.
func Equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v\nwant %#v", got, want)
	}
}

// Permanent checks for an error that an app would not wait out.
func Permanent(t testing.TB, err error, words ...string) {
	t.Helper()
	Mentions(t, err, words...)
	if errors.Is(err, serde.ErrUnavailable) {
		t.Errorf("%q wraps ErrUnavailable", err)
	}
}

// Misconfigured checks for an error that no failure policy would skip.
func Misconfigured(t testing.TB, err error, words ...string) {
	t.Helper()
	Permanent(t, err, words...)
	if !errors.Is(err, serde.ErrMisconfigured) {
		t.Errorf("%q does not wrap ErrMisconfigured", err)
	}
}

// Unavailable checks for an error that an app would wait out.
func Unavailable(t testing.TB, err error, words ...string) {
	t.Helper()
	Mentions(t, err, words...)
	if !errors.Is(err, serde.ErrUnavailable) {
		t.Errorf("%q does not wrap ErrUnavailable", err)
	}
}

// Mentions checks for an error with some words.
func Mentions(t testing.TB, err error, words ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one with %q", words)
	}
	t.Log(err)
	for _, w := range words {
		if !strings.Contains(err.Error(), w) {
			t.Errorf("%q does not mention %q", err, w)
		}
	}
}
