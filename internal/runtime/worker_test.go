package runtime

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
)

func TestAStoppedTaskDoesNotWaitForAnotherTasksTurn(t *testing.T) {
	for name, wait := range map[string]func(stopped, other *runner) error{
		"before its turn": func(stopped, other *runner) error {
			other.worker.acquire()
			return stopped.worker.do(func() error { return errors.New("it worked without a worker") })
		},
		"after a slow call": func(stopped, other *runner) error {
			return stopped.worker.do(func() error {
				go other.worker.acquire()
				synctest.Wait()
				return stopped.awaitCall(nil, nil)
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				slots := make(chan struct{}, 1)
				ctx, stop := context.WithTimeout(t.Context(), hangTime)
				defer stop()
				if err := wait(&runner{ctx: ctx, worker: worker{ctx: ctx, slots: slots}}, &runner{worker: worker{ctx: t.Context(), slots: slots}}); !errors.Is(err, context.DeadlineExceeded) {
					t.Errorf("the task ended with %v, want the cause of its stop", err)
				}
				if len(slots) != 1 {
					t.Error("it gave away the other task's worker")
				}
			})
		})
	}
}
