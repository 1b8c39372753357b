package flow

import (
	"github.com/weirstreams/weir/internal/engine"
	"github.com/weirstreams/weir/internal/graph"
)

// The reasons for which a record is dropped.
const (
	NoKey   = "no key"
	NoValue = "null value"
)

// A Message is a record of a stream. It belongs to the step that sent it, which
// reuses it once the call returns.
type Message[K, V any] struct {
	Key                K
	Value              V
	NullKey, NullValue bool
	Time               int64
	Headers            []engine.Header

	// Raw is Value as the stream's serde wrote it, if that is known. It spares
	// encoding a value that only passes through.
	Raw []byte
}

// A Pipe carries one step's messages to the steps after it.
type Pipe[K, V any] struct {
	takers []func(*Message[K, V]) error
}

// NewPipe makes the step give a stream.
func NewPipe[K, V any](scope *graph.Scope) *Pipe[K, V] {
	p := &Pipe[K, V]{}
	scope.Provide(p)
	return p
}

// Send hands a message to each step in turn.
func (p *Pipe[K, V]) Send(m *Message[K, V]) error {
	for _, take := range p.takers {
		if err := take(m); err != nil {
			return err
		}
	}
	return nil
}

// Listen has the step take its parent's stream.
func Listen[K, V any](scope *graph.Scope, take func(*Message[K, V]) error) {
	p := as[*Pipe[K, V]](scope.Parent(0))
	p.takers = append(p.takers, take)
}
