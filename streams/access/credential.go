package access

import (
	"context"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirstreams/weir/serde"
)

// A credential gives the password or the token for one login. It is safe for concurrent use.
type credential func(context.Context) (string, error)

// source fails if the secret cannot be read now. Later it falls back on what it
// last read, as a file is empty or gone for a moment while it is replaced, and a
// pipe can be read only once.
func (s Secret) source(what string) (credential, error) {
	first, err := s.line(what)
	if err != nil {
		return nil, err
	}
	var last atomic.Pointer[string]
	last.Store(&first)
	return func(context.Context) (string, error) {
		if line, err := s.line(what); err == nil {
			last.Store(&line)
		}
		return *last.Load(), nil
	}, nil
}

// An unavailableError says that a credential cannot be had just now. It hides its cause
// from Kafka's client, which would take a failed dial for the broker's.
type unavailableError struct{ error }

// Temporary makes Kafka's client try again.
func (unavailableError) Temporary() bool { return true }

// A refusedError says that asking again is no use, in the terms of both Kafka's client and the serdes.
type refusedError struct{ error }

func (refusedError) Unwrap() []error {
	return []error{kerr.SaslAuthenticationFailed, serde.ErrMisconfigured}
}
