package streams

import "github.com/weirstreams/weir/internal/engine"

// A FailurePolicy says what becomes of a record that cannot be processed.
type FailurePolicy struct{}

func (FailurePolicy) validate() error { return nil }

func (FailurePolicy) applyTo(*engine.Plan, string) error { return nil }
