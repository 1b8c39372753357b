package kafkatest

import (
	"context"
	"sync"
	"testing"
	"time"
)

// timeout is far above what any condition needs, so that a busy machine fails
// no test. It only turns a hang into a message.
const timeout = 2 * time.Minute

// Eventually calls cond until it holds, and fails the test if it does not within
// two minutes. what completes the sentence "gave up waiting until ...".
func Eventually(t testing.TB, what string, cond func() bool) {
	t.Helper()
	deadline := time.Now().Add(timeout)
	for pause := time.Millisecond; !cond(); pause = min(2*pause, 100*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
		time.Sleep(pause)
	}
}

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
