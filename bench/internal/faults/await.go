package faults

import (
	"context"
	"fmt"
	"time"

	"github.com/weirstreams/weir/bench/internal/kafkaio"
)

const (
	// timeout is far above what any recovery needs. It turns a hang into a failure.
	timeout = 2 * time.Minute

	pollInterval = 100 * time.Millisecond

	// tryTimeout keeps one request to a dead broker from using up the timeout.
	tryTimeout = 3 * time.Second
)

// await polls until a condition holds. An error from it only means "not yet", as
// brokers come and go. what completes the sentence "gave up waiting until ...".
func await(ctx context.Context, what string, holds func(context.Context) (bool, error)) error {
	for deadline := time.Now().Add(timeout); ; {
		try, cancel := context.WithTimeout(ctx, tryTimeout)
		ok, err := holds(try)
		cancel()
		switch {
		case ok && err == nil:
			return nil
		case time.Now().Before(deadline):
		case err != nil:
			return fmt.Errorf("gave up waiting until %s, after %v: %w", what, timeout, err)
		default:
			return fmt.Errorf("gave up waiting until %s, after %v", what, timeout)
		}
		if err := kafkaio.Sleep(ctx, pollInterval); err != nil {
			return err
		}
	}
}
