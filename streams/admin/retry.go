package admin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirstreams/weir/internal/kafka/retry"
)

// retryTimeout is how long one call of a Client's may spend on retries in all. If each
// request had its own, one offline partition would hold up every check of its topic.
const retryTimeout = 30 * time.Second

type retryBudgetKey struct{}

// withRetryBudget starts a call. One within another shares the outer's budget.
func withRetryBudget(ctx context.Context) context.Context {
	if ctx.Value(retryBudgetKey{}) != nil {
		return ctx
	}
	left := new(atomic.Int64)
	left.Store(int64(retryTimeout))
	return context.WithValue(ctx, retryBudgetKey{}, left)
}

// retrying repeats a request for as long as its error is retriable and the call's budget
// lasts. The request must return the errors that are inside its answer too.
func retrying(ctx context.Context, request func() error) error {
	left, _ := withRetryBudget(ctx).Value(retryBudgetKey{}).(*atomic.Int64)
	last := time.Now()
	return retry.While(ctx, func(err error) bool {
		again := retriable(err) && left.Load() > 0
		if again {
			left.Add(-int64(time.Since(last)))
			last = time.Now()
		}
		return again
	}, request)
}

// ask is retrying for a request that has an answer.
func ask[T any](ctx context.Context, request func() (T, error)) (answer T, err error) {
	err = retrying(ctx, func() (err error) {
		answer, err = request()
		return err
	})
	return answer, err
}

// retriable takes UNKNOWN_SERVER_ERROR for final, as a broker also gives it for a request that it cannot handle.
func retriable(err error) bool {
	if answer, ok := errors.AsType[*kerr.Error](err); ok {
		return answer.Retriable
	}
	return retry.Transient(err) || errors.As(err, new(*net.OpError)) || errors.Is(err, io.EOF)
}

// ignoring returns nil for an answer that is no failure, and must not be retried as one.
func ignoring(err, answer error) error {
	if errors.Is(err, answer) {
		return nil
	}
	return err
}

// propagationTimeout is how long the brokers may take to show a change.
const propagationTimeout = 30 * time.Second

// await waits for the brokers to hear of what the controller has done.
func await(ctx context.Context, what string, done func() (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, propagationTimeout)
	defer cancel()
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if err := retry.Sleep(ctx, 50*time.Millisecond); err != nil {
			return fmt.Errorf("the brokers do not show %s yet: %w; try again", what, err)
		}
	}
}
