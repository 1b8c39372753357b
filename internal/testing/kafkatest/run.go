package kafkatest

import (
	"context"
	"sync"
	"testing"
)

// Run calls run, such as an app's, in a goroutine. stop cancels it and waits, and fails the
// test if run returned an error. The end of the test calls stop too.
func Run(t testing.TB, run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() { done <- run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(stop)
	return stop
}
