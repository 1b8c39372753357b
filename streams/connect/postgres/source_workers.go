package postgres

import (
	"context"
	"sync"
)

// workers are a session's other goroutines, and their way to its own.
type workers struct {
	lifetime context.Context // the session's
	calls    chan func() error
	running  sync.WaitGroup
}

// start runs f until the session ends. If it returns before, its error ends the session.
func (w *workers) start(f func(context.Context) error) {
	w.running.Go(func() {
		err := f(w.lifetime)
		_ = w.post(w.lifetime, func() error { return err }) // it fails only when the session has ended
	})
}

// post has the session's goroutine call f, whose error ends the session.
func (w *workers) post(ctx context.Context, f func() error) error {
	select {
	case w.calls <- f:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// call is post, and waits for f to succeed.
func (w *workers) call(ctx context.Context, f func() error) error {
	done := make(chan struct{})
	err := w.post(ctx, func() error {
		err := f()
		if err == nil {
			close(done)
		}
		return err
	})
	if err != nil {
		return err
	}
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
