package admin

import (
	"context"
	"errors"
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

// errNoBrokers is the answer of a broker that has just started, and knows no topic yet.
var errNoBrokers = retry.Later(errors.New("the broker has yet to learn of the cluster"))

// retrying repeats a request for as long as its error is retriable and the call's budget
// lasts. The request must return the errors that are inside its answer too.
func retrying(ctx context.Context, request func() error) error {
	left, _ := withRetryBudget(ctx).Value(retryBudgetKey{}).(*atomic.Int64)
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		began := time.Now()
		err := request()
		if !retriable(err) || left.Load() <= 0 {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pause):
			left.Add(-int64(time.Since(began)))
		}
	}
}

// retriable takes UNKNOWN_SERVER_ERROR for final, as a broker also gives it for a request that it cannot handle.
func retriable(err error) bool {
	if answer, ok := errors.AsType[*kerr.Error](err); ok {
		return answer.Retriable
	}
	return retry.Transient(err) || errors.As(err, new(*net.OpError)) || errors.Is(err, io.EOF)
}

// ignoring returns nil for an answer that is no failure, and must not be retried as one.
func ignoring(err error, answer *kerr.Error) error {
	if errors.Is(err, answer) {
		return nil
	}
	return err
}
