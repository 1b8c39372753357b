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

	// tryTimeout keeps one request to a dead broker from using up the timeout.
	tryTimeout = 3 * time.Second
)

// await polls until a condition holds. An error from it only means "not yet", as
// brokers come and go. what completes the sentence "gave up waiting until ...".
func await(ctx context.Context, what string, holds func(context.Context) (bool, error)) error {
	deadline := time.Now().Add(timeout)
	return kafkaio.Until(ctx, kafkaio.PollInterval, func() (bool, error) {
		try, cancel := context.WithTimeout(ctx, tryTimeout)
		defer cancel()
		switch ok, err := holds(try); {
		case ok && err == nil:
			return true, nil
		case time.Now().Before(deadline):
			return false, nil
		case err != nil:
			return false, fmt.Errorf("gave up waiting until %s, after %v: %w", what, timeout, err)
		}
		return false, fmt.Errorf("gave up waiting until %s, after %v", what, timeout)
	})
}
