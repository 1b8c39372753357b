package streams

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
)

func TestAStoppedTaskDoesNotWaitForAnotherTasksTurn(t *testing.T) {
	for name, wait := range map[string]func(stopped, other *activeTask) error{
		"before its turn": func(stopped, other *activeTask) error {
			other.takeWorker()
			return stopped.asWorker(func() error { return errors.New("it worked without a worker") })
		},
		"after a slow call": func(stopped, other *activeTask) error {
			return stopped.asWorker(func() error {
				go other.takeWorker()
				synctest.Wait()
				return stopped.awaitCall(nil, nil)
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				in := &instance{workers: make(chan struct{}, 1)}
				ctx, stop := context.WithTimeout(t.Context(), hangTime)
				defer stop()
				if err := wait(&activeTask{in: in, ctx: ctx}, &activeTask{in: in, ctx: t.Context()}); !errors.Is(err, context.DeadlineExceeded) {
					t.Errorf("the task ended with %v, want the cause of its stop", err)
				}
				if len(in.workers) != 1 {
					t.Error("it gave away the other task's worker")
				}
			})
		})
	}
}
