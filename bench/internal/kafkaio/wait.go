package kafkaio

import (
	"context"
	"time"
)

// PollInterval is the time between two looks at something that is awaited.
const PollInterval = 100 * time.Millisecond

// Sleep waits, and returns why ctx has ended if it has.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return context.Cause(ctx)
}

// Until calls done, with a pause between the calls, until it holds or fails, or ctx ends.
func Until(ctx context.Context, pause time.Duration, done func() (bool, error)) error {
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if err := Sleep(ctx, pause); err != nil {
			return err
		}
	}
}
